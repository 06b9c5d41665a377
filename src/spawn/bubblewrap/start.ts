import { fstatSync } from "node:fs";
import type { InstanceFolders, Tree } from "../backend.js";
import { Descriptors } from "../linux/descriptors.js";
import { type Argv, posixSpawn, prefixed } from "../linux/posix-spawn.js";
import type { Streams } from "../streams.js";
import { bubblewrapArguments, type PassedFiles, type SandboxSpec } from "./arguments.js";
import type { Helpers } from "./helpers.js";
import { SandboxTree } from "./tree.js";

/** What an entry shares with the others of its instance. */
export interface Shared {
  /** Descriptors of the holder's namespaces. */
  readonly user: number;
  readonly net: number;
  readonly folders: InstanceFolders;
}

/** What a launch is lent. The descriptors stay the lender's. */
export interface SandboxOptions {
  /** The process group of a watchdog. */
  readonly group: number;
  readonly streams: Streams;
  /** A file to copy to the executable's path, for a program that cannot be started where it lies. */
  readonly runner?: number | undefined;
  /** The folder of the owner's caches. */
  readonly cache?: string | undefined;
  /** What goes before bubblewrap, to put it in the entry's cgroups. */
  readonly cgroupPrefix?: readonly string[];
}

export function startSandbox(
  spec: SandboxSpec,
  helpers: Helpers,
  { group, streams, runner, cache, cgroupPrefix = [] }: SandboxOptions,
  shared?: Shared,
): Tree {
  const opened = new Descriptors();
  try {
    const status = opened.pipe();
    const descriptors = [...streams];
    const pass = (descriptor: number): string => String(descriptors.push(descriptor) - 1);

    const files: PassedFiles = {
      contents: (contents) => pass(opened.memoryFile(contents)),
      path: (path) => pass(opened.exactPath(path)),
      runner: runner === undefined ? undefined : pass(runner),
      cache: cache === undefined ? undefined : pass(opened.exactPath(cache)),
    };
    const isTerminalForeign = Boolean(spec.pty) && fstatSync(streams[0]).uid !== process.getuid?.();
    const { options, command } = bubblewrapArguments(
      { ...spec, isTerminalForeign },
      helpers,
      files,
      shared?.folders,
    );
    // The options hold the environment, which must not show in the host's process list.
    const optionsFile = files.contents(`${options.join("\0")}\0`);
    const start: Argv = shared ? joining(helpers, pass(shared.user), pass(shared.net)) : [helpers.bwrap];
    const argv: Argv = [
      ...start,
      "--json-status-fd",
      pass(status.write),
      "--args",
      optionsFile,
      "--",
      ...command,
    ];
    const monitor = posixSpawn({ argv: prefixed(cgroupPrefix, argv), descriptors, group });

    return new SandboxTree(monitor, opened.reader(status.read), group);
  } finally {
    opened.close();
  }
}

/** The two flags are there because bubblewrap keeps what they name from the command, and passes on all else. */
function joining({ nsenter, bwrap }: Helpers, user: string, net: string): Argv {
  return [
    nsenter,
    ...[`--user=/proc/self/fd/${user}`, `--net=/proc/self/fd/${net}`, "--preserve-credentials", "--"],
    ...[bwrap, "--block-fd", user, "--sync-fd", net],
  ];
}
