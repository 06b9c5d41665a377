import type { Readable } from "node:stream";
import { IS_WINDOWS } from "../platform.js";
import { Descriptors } from "./linux/descriptors.js";
import { type Argv, posixSpawn } from "./linux/posix-spawn.js";
import { startApart } from "./windows/break-away.js";

/** On Windows: whether a process got out of its caller's job objects, or dies when one of them closes. */
export type Detachment = "detached" | "retained";

/** Starts a helper that outlives us, and gives its stderr. `input` makes its stdin. */
export async function startDetached(
  argv: Argv,
  input: (detachment?: Detachment) => string,
): Promise<Readable> {
  if (IS_WINDOWS) {
    const { started, stdin, stdout, stderr } = await startApart(argv, {});
    stdout.destroy();
    stdin?.end(input(started));
    return stderr;
  }
  const opened = new Descriptors();
  try {
    const said = opened.pipe();
    posixSpawn({
      argv,
      descriptors: [opened.memoryFile(input()), opened.nothing(), said.write],
      group: "own-session",
    }).abandon();
    return opened.reader(said.read);
  } finally {
    opened.close();
  }
}
