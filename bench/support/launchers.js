import { spawn } from "node:child_process";
import { SandboxManager } from "@anthropic-ai/sandbox-runtime";
import { openGate } from "../../dist/index.js";
import { bareBubblewrap } from "./bubblewrap.js";
import { succeeded } from "./child.js";
import { measure, scratchFolders } from "./harness.js";

/** The median milliseconds that each of four launchers takes to run `true` and collect its output. */
export async function measureLaunchers() {
  const folders = scratchFolders();
  const request = { argv: ["true"] };
  // sandbox-runtime makes mount points in the current folder, which must not change the gate's view.
  process.chdir(scratchFolders().workspace);
  const gate = await openGate(folders);
  try {
    await SandboxManager.initialize({
      network: { allowedDomains: [], deniedDomains: [] },
      filesystem: { denyRead: [], allowWrite: [process.cwd()], denyWrite: [] },
    });
    return await measure([
      { name: "gate.run", run: () => runThrough(gate, request) },
      { name: "spawn", run: () => succeeded(spawn("true", { stdio: ["ignore", "pipe", "pipe"] })) },
      { name: "bubblewrap", ...(await bareBubblewrap(folders, request)) },
      {
        name: "sandbox-runtime",
        prepare: () => SandboxManager.cleanupAfterCommand(),
        run: () => runInSandboxRuntime("true"),
      },
    ]);
  } finally {
    await SandboxManager.reset();
    await gate.close();
  }
}

async function runThrough(gate, request) {
  const result = await gate.run(request);
  if (result.exitCode !== 0) throw new Error(`gate.run failed: ${JSON.stringify(result)}`);
}

async function runInSandboxRuntime(command) {
  const wrapped = await SandboxManager.wrapWithSandbox(command);
  await succeeded(spawn(wrapped, { shell: true, stdio: ["ignore", "pipe", "pipe"] }));
}
