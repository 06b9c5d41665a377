import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

export const DENY = 'default = "deny"\n';
export const ALLOW = 'default = "allow"\n';

/** A workspace and a state folder that last for one test. */
export function scratch() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "sallyport-pins-")));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  const workspace = join(root, "workspace");
  const state = join(root, "state");
  mkdirSync(workspace);
  mkdirSync(state, { mode: 0o700 });
  return { root, workspace, state, path: join(workspace, "sallyport.toml") };
}
