import { spawn } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { SandboxManager } from "@anthropic-ai/sandbox-runtime";
import { openGate } from "../../dist/index.js";
import { bareBubblewrap } from "./bubblewrap.js";
import { succeeded } from "./child.js";
import { measure, scratchFolders } from "./harness.js";

/** The median milliseconds that each of five launchers takes to run `true` and collect its output. */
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
      codexSandbox(),
    ]);
  } finally {
    await SandboxManager.reset();
    await gate.close();
  }
}

/** The native program itself, without the Node script that npm puts before it. */
function codexSandbox() {
  const vendor = fileURLToPath(
    new URL(`../node_modules/@openai/codex-linux-${process.arch}/vendor/`, import.meta.url),
  );
  const codex = join(vendor, readdirSync(vendor)[0], "bin/codex");
  const args = [
    "sandbox",
    "-c",
    'sandbox_mode="workspace-write"',
    "-c",
    "analytics.enabled=false",
    "--",
    "true",
  ];
  const options = {
    cwd: scratchFolders().workspace,
    env: { PATH: process.env.PATH, CODEX_HOME: scratchFolders().workspace },
  };
  return {
    name: "codex sandbox",
    run: () => succeeded(spawn(codex, args, { ...options, stdio: ["ignore", "pipe", "pipe"] })),
  };
}

export async function runThrough(gate, request) {
  const result = await gate.run(request);
  if (result.exitCode !== 0) throw new Error(`gate.run failed: ${JSON.stringify(result)}`);
}

async function runInSandboxRuntime(command) {
  const wrapped = await SandboxManager.wrapWithSandbox(command);
  await succeeded(spawn(wrapped, { shell: true, stdio: ["ignore", "pipe", "pipe"] }));
}
