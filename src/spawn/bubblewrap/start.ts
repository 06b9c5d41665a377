import type { InstanceFolders, Launched } from "../backend.js";
import { Descriptors } from "../linux/descriptors.js";
import { type Argv, posixSpawn } from "../linux/posix-spawn.js";
import { type Blueprint, bubblewrapArguments, type Passer } from "./arguments.js";
import type { Helpers } from "./helpers.js";
import { SandboxTree } from "./tree.js";

/** What an entry shares with the others of its instance. */
export interface Shared {
  /** Descriptors of the holder's namespaces. */
  readonly user: number;
  readonly net: number;
  readonly folders: InstanceFolders;
}

/** Starts bubblewrap in the process group of a warden. */
export function startSandbox(
  blueprint: Blueprint,
  helpers: Helpers,
  group: number,
  shared?: Shared,
): Launched {
  const opened = new Descriptors();
  try {
    // Always pipes: a file or terminal of the host's could be reopened through /proc/self/fd.
    const stdin = blueprint.stdin === "none" ? null : opened.pipe();
    const [stdout, stderr, status] = [opened.pipe(), opened.pipe(), opened.pipe()];
    const descriptors = [stdin?.read ?? opened.nothing(), stdout.write, stderr.write];
    const pass = (descriptor: number): string => String(descriptors.push(descriptor) - 1);

    const passer: Passer = {
      contents: (contents) => pass(opened.memoryFile(contents)),
      path: (path) => pass(opened.exactPath(path)),
    };
    const { options, command } = bubblewrapArguments(blueprint, helpers, passer, shared?.folders);
    // The options hold the environment, which must not show in the host's process list.
    const optionsFile = passer.contents(`${options.join("\0")}\0`);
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
    const monitor = posixSpawn({ argv, descriptors, group });

    const tree = new SandboxTree(monitor, opened.reader(status.read), group);
    return {
      stdin: stdin && opened.writer(stdin.write),
      stdout: opened.reader(stdout.read),
      stderr: opened.reader(stderr.read),
      root: tree.root,
      ended: tree.ended,
      terminate: (graceMs) => tree.terminate(graceMs),
    };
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
