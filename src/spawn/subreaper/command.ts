import { closeSync } from "node:fs";
import { text } from "node:stream/consumers";
import type { Ending, Tree } from "../backend.js";
import type { Confinement } from "../landlock/confine.js";
import { Descriptors } from "../linux/descriptors.js";
import { type Argv, posixSpawn } from "../linux/posix-spawn.js";
import { ownScript } from "../own-script.js";
import { programArguments } from "../program-arguments.js";
import type { LaunchSpec } from "../remote/messages.js";
import { mapEnding } from "../tree.js";
import { EXEC_HELPER, type ExecSpec } from "./exec.js";
import { SUBREAPER } from "./start.js";
import { SubreaperTree } from "./tree.js";

/** Starts the command beneath this process: at once if it needs nothing done first, and else through an exec helper. */
export function startCommand(
  spec: LaunchSpec,
  confinement: Confinement | null,
  cgroups: readonly string[],
): Tree {
  const { invocation, executable, cwd, environment, pty, limits } = spec;
  const isPlain = confinement === null && pty === null && Object.keys(limits).length === 0;
  const opened = new Descriptors();
  try {
    const script: number[] = [];
    const words = programArguments(invocation, (long) => {
      script.push(opened.memoryFile(long));
      return `/dev/fd/${isPlain ? SUBREAPER.streams.length : EXEC_HELPER.script}`;
    });
    const command = {
      argv: [executable.launchAs, ...words] as Argv,
      program: executable.path,
      environment,
      cwd,
    };
    if (isPlain)
      return new SubreaperTree(() =>
        posixSpawn({ ...command, descriptors: [...SUBREAPER.streams, ...script], group: "own-session" }),
      );

    const execSpec: ExecSpec = {
      ...command,
      hasTerminal: pty !== null,
      hasScript: script.length > 0,
      limits,
      cgroups,
      confinement,
    };
    const [fault, nothing] = [opened.pipe(), opened.nothing()];
    const descriptors = [
      opened.memoryFile(JSON.stringify(execSpec)),
      nothing,
      nothing,
      fault.write,
      ...SUBREAPER.streams,
      ...script,
    ];
    const tree = new SubreaperTree(() =>
      posixSpawn({ argv: ownScript("spawn/subreaper/exec-main.js"), descriptors, group: "own-session" }),
    );
    const said = text(opened.reader(fault.read));
    return mapEnding(tree, async (ending) => endingAfter(await said, ending));
  } finally {
    opened.close();
    for (const descriptor of SUBREAPER.streams) closeSync(descriptor);
  }
}

/** Only the mark, with nothing after it, shows that the exec helper became the command. */
function endingAfter(said: string, ending: Ending): Ending {
  if (said === EXEC_HELPER.mark || ending.kind === "killed") return ending;
  const cause = `The command could not be started: ${said.replace(EXEC_HELPER.mark, "") || "its exec helper failed"}.`;
  return { ...ending, kind: "unstarted", obstacle: { cause, remedy: "Run `sallyport doctor`." } };
}
