// Shared by the framework examples: a gate that asks about everything, in folders that are removed at exit.
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openGate } from "sallyport";

export function scratchGate() {
  const root = mkdtempSync(join(tmpdir(), "sallyport-example-"));
  process.on("exit", () => rmSync(root, { recursive: true, force: true }));
  const workspace = join(root, "workspace");
  mkdirSync(workspace);
  return openGate({ policy: { default: "ask" }, workspace, state: join(root, "state") });
}
