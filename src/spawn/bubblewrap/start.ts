import { constants, fstatSync, writeSync } from "node:fs";
import type { InstanceFolders, WaitingTree } from "../backend.js";
import { Descriptors } from "../linux/descriptors.js";
import { type Argv, posixSpawn, prefixed } from "../linux/posix-spawn.js";
import type { Streams } from "../streams.js";
import { bubblewrapArguments, type PassedFiles, type SandboxSpec } from "./arguments.js";
import type { Helpers } from "./helpers.js";
import { SandboxTree } from "./tree.js";

/** What an entry shares with the others of its instance. */
export interface Shared {
  readonly holderPid: number;
  /** A descriptor of the holder's network namespace. */
  readonly net: number;
  readonly folders: InstanceFolders;
}

/** The descriptors among these stay the caller's to close. */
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

/** Starts bubblewrap, which makes its namespaces and mounts, and then waits for a byte on `--block-fd`. */
export function spawnSandbox(
  spec: SandboxSpec,
  helpers: Helpers,
  { group, streams, runner, cache, cgroupPrefix = [] }: SandboxOptions,
  shared?: Shared,
): WaitingTree {
  const [opened, untilStart] = [new Descriptors(), new Descriptors()];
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
    // bubblewrap would also go on at end-of-file. Its end is open for writing too, so our death cannot give one.
    const block = untilStart.open(`/proc/self/fd/${opened.pipe().read}`, constants.O_RDWR);
    const argv: Argv = [
      ...(shared ? joining(helpers, shared.holderPid, pass(shared.net)) : ([helpers.bwrap] as const)),
      ...["--block-fd", pass(block), "--json-status-fd", pass(status.write), "--args", optionsFile],
      ...["--", ...command],
    ];
    const monitor = posixSpawn({ argv: prefixed(cgroupPrefix, argv), descriptors, group });
    const tree = new SandboxTree(monitor, opened.reader(status.read), group);
    void tree.ended.then(() => untilStart.close());
    const start = (): void => {
      // If the sandbox has ended, the number may already name another file.
      if (untilStart.has(block)) writeSync(block, "\n");
      untilStart.close();
    };
    return { ...tree, start };
  } catch (error) {
    untilStart.close();
    throw error;
  } finally {
    opened.close();
  }
}

/**
 * bubblewrap passes unknown descriptors on to the command, and `--sync-fd` can keep only one from it. So the user
 * namespace is named by PID. That is safe: it only gives the right to join the pinned network namespace, and
 * bubblewrap then leaves it for one of its own.
 */
function joining({ nsenter, bwrap }: Helpers, holderPid: number, net: string): Argv {
  const namespaces = [`--user=/proc/${holderPid}/ns/user`, `--net=/proc/self/fd/${net}`];
  return [nsenter, ...namespaces, "--preserve-credentials", "--", bwrap, "--sync-fd", net];
}
