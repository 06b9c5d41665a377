import { closeSync } from "node:fs";
import { text } from "node:stream/consumers";
import type { Ending, Tree } from "../backend.js";
import type { Confinement } from "../landlock/confine.js";
import { Descriptors } from "../linux/descriptors.js";
import { type Argv, posixSpawn } from "../linux/posix-spawn.js";
import { ownScript } from "../own-script.js";
import { programArguments } from "../program-arguments.js";
import type { Brief } from "../remote/messages.js";
import { delegateTo } from "../tree.js";
import { Flock } from "./flock.js";
import { SHEPHERD } from "./start.js";
import { USHER, type Ushering } from "./usher.js";

/** Starts the command beneath this process: at once if it needs nothing done first, and else through an usher. */
export function startCommand(
  brief: Brief,
  confinement: Confinement | null,
  cgroups: readonly string[],
): Tree {
  const { invocation, executable, cwd, environment, pty, limits } = brief;
  const isPlain = confinement === null && pty === null && Object.keys(limits).length === 0;
  const opened = new Descriptors();
  try {
    const script: number[] = [];
    const words = programArguments(invocation, (long) => {
      script.push(opened.memoryFile(long));
      return `/dev/fd/${isPlain ? SHEPHERD.streams.length : USHER.script}`;
    });
    const command = {
      argv: [executable.launchAs, ...words] as Argv,
      program: executable.path,
      environment,
      cwd,
    };
    if (isPlain)
      return new Flock(() =>
        posixSpawn({ ...command, descriptors: [...SHEPHERD.streams, ...script], group: "own-session" }),
      );

    const ushering: Ushering = {
      ...command,
      hasTerminal: pty !== null,
      hasScript: script.length > 0,
      limits,
      cgroups,
      confinement,
    };
    const [fault, nothing] = [opened.pipe(), opened.nothing()];
    const descriptors = [
      opened.memoryFile(JSON.stringify(ushering)),
      nothing,
      nothing,
      fault.write,
      ...SHEPHERD.streams,
      ...script,
    ];
    const flock = new Flock(() =>
      posixSpawn({ argv: ownScript("spawn/shepherd/usher-main.js"), descriptors, group: "own-session" }),
    );
    const said = text(opened.reader(fault.read));
    return {
      ...delegateTo(flock),
      ended: flock.ended.then(async (ending) => endingAfter(await said, ending)),
    };
  } finally {
    opened.close();
    for (const descriptor of SHEPHERD.streams) closeSync(descriptor);
  }
}

/** Only the mark, with nothing after it, shows that the usher became the command. */
function endingAfter(said: string, ending: Ending): Ending {
  if (said === USHER.mark || ending.kind === "killed") return ending;
  const cause = `The command could not be started: ${said.replace(USHER.mark, "") || "its launcher failed"}.`;
  return { kind: "unstarted", obstacle: { cause, remedy: "Run `sallyport doctor`." } };
}
