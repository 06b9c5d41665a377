import { Socket } from "node:net";
import type { Launched } from "../backend.js";
import { Descriptors } from "../linux/descriptors.js";
import { posixSpawn } from "../linux/posix-spawn.js";
import { type Blueprint, bubblewrapArguments } from "./arguments.js";
import type { Helpers } from "./helpers.js";
import { SandboxTree } from "./tree.js";

/** Starts bubblewrap in the process group of a warden. */
export function startSandbox(blueprint: Blueprint, helpers: Helpers, group: number): Launched {
  const opened = new Descriptors();
  try {
    // Always pipes: a file or terminal of the host's could be reopened through /proc/self/fd.
    const stdin = blueprint.stdin === "none" ? null : opened.pipe();
    const [stdout, stderr, status] = [opened.pipe(), opened.pipe(), opened.pipe()];
    const descriptors = [stdin?.read ?? opened.nothing(), stdout.write, stderr.write];
    const pass = (descriptor: number): string => String(descriptors.push(descriptor) - 1);

    const { options, command } = bubblewrapArguments(blueprint, helpers, {
      contents: (contents) => pass(opened.memoryFile(contents)),
      path: (path) => pass(opened.exactPath(path)),
    });
    // The options hold the environment, which must not show in the host's process list.
    const optionsFile = pass(opened.memoryFile(`${options.join("\0")}\0`));
    const argv = [
      helpers.bwrap,
      "--json-status-fd",
      pass(status.write),
      "--args",
      optionsFile,
      "--",
      ...command,
    ] as const;
    const monitor = posixSpawn({ argv, descriptors, group });

    const reader = (descriptor: number): Socket =>
      new Socket({ fd: opened.take(descriptor), writable: false });
    const tree = new SandboxTree(monitor, reader(status.read), group);
    return {
      stdin: stdin && new Socket({ fd: opened.take(stdin.write), readable: false }),
      stdout: reader(stdout.read),
      stderr: reader(stderr.read),
      root: tree.root,
      ended: tree.ended,
      terminate: (graceMs) => tree.terminate(graceMs),
    };
  } finally {
    opened.close();
  }
}
