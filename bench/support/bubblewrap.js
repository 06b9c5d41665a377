import { spawn } from "node:child_process";
import { delimiter } from "node:path";
import { openContext } from "../../dist/gate/context.js";
import { pipeline } from "../../dist/gate/pipeline.js";
import { pinPolicy } from "../../dist/operator/pin.js";
import { closeRuntime } from "../../dist/runtime/runtime.js";
import { bubblewrapArguments } from "../../dist/spawn/bubblewrap/arguments.js";
import { findHelpers } from "../../dist/spawn/bubblewrap/helpers.js";
import { Descriptors } from "../../dist/spawn/linux/descriptors.js";
import { openStore } from "../../dist/store/store.js";
import { succeeded } from "./child.js";

/**
 * A contender that starts bubblewrap through child_process, with the arguments of the gate's plan for
 * `request`. Its arguments and descriptors are made before the clock starts; the gate's are not.
 */
export async function bareBubblewrap(folders, request) {
  const plan = await planOf(folders, request);
  const helpers = findHelpers(process.env.PATH.split(delimiter), [folders.workspace]).found;
  const held = new Descriptors();
  let stdio;
  let args;
  return {
    prepare() {
      // bubblewrap reads these files to their end, so each launch needs its own.
      held.close();
      stdio = ["ignore", "pipe", "pipe"];
      const pass = (descriptor) => String(stdio.push(descriptor) - 1);
      const { options, command } = bubblewrapArguments(plan, helpers, {
        contents: (contents) => pass(held.memoryFile(contents)),
        path: (path) => pass(held.exactPath(path)),
      });
      const optionsFile = pass(held.memoryFile(`${options.join("\0")}\0`));
      args = ["--json-status-fd", pass("pipe"), "--args", optionsFile, "--", ...command];
    },
    run: () => succeeded(spawn(helpers.bwrap, args, { stdio, env: {}, cwd: "/" })),
  };
}

/** Takes the request through the steps of `gate.run`, which does not show its plan. */
async function planOf({ workspace, state }, request) {
  const store = await openStore(state);
  const gate = await openContext(store, { workspace }, await pinPolicy({ workspace, state: store.folder }));
  try {
    const { context } = (await pipeline(gate, request, { method: "run" })).flow;
    if (context.outcome?.exitCode !== 0) throw new Error(`The gate did not run the request: ${context.path}`);
    return context.plan;
  } finally {
    await closeRuntime(gate, gate.routes);
  }
}
