import type { Readable } from "node:stream";
import type { Detachment } from "../detach.js";
import type { Argv } from "../linux/posix-spawn.js";
import { breakAway } from "./break-away.js";
import { commandLineOf } from "./command-line.js";
import { withPipes } from "./pipes.js";
import { systemFolder, win32 } from "./win32.js";

export async function startDetached(
  argv: Argv,
  input: (detachment: Detachment) => string,
): Promise<Readable> {
  const api = win32();
  // A folder that a process stands in cannot be removed. Without `SystemRoot`, Node finds no random numbers.
  const settings = {
    cwd: systemFolder(api),
    environment: { SystemRoot: process.env.SystemRoot ?? "" },
    job: null,
  };
  const { started, stdin, stdout, stderr } = await withPipes(api, true, (streams) =>
    breakAway(api, { application: argv[0], commandLine: commandLineOf(argv), streams, ...settings }),
  );
  stdout.destroy();
  stdin?.end(input(started));
  return stderr;
}
