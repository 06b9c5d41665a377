import { closeSync } from "node:fs";
import { findHelper, SYSTEM_PATH } from "../find-helper.js";
import { leadIn } from "../lead-in.js";
import { Descriptors } from "../linux/descriptors.js";
import type { Pidfd } from "../linux/pidfd.js";
import { type Argv, posixSpawn, prefixed } from "../linux/posix-spawn.js";
import { programArguments } from "../program-arguments.js";
import type { Brief } from "../remote/messages.js";
import { SHEPHERD } from "./start.js";

export function systemHelper(name: string): string {
  const path = findHelper(name, SYSTEM_PATH, []);
  if (path === null) throw new Error(`${name} was not found in ${SYSTEM_PATH.join(" or ")}`);
  return path;
}

/** `enrol` is what `withinLimits` gives. */
export function spawnCommand(brief: Brief, enrol: readonly string[]): Pidfd {
  const { invocation, executable, cwd, pty, limits } = brief;
  const opened = new Descriptors();
  const descriptors: number[] = [...SHEPHERD.streams];
  try {
    const asFile = (script: string): string => `/dev/fd/${descriptors.push(opened.memoryFile(script)) - 1}`;
    const argv: Argv = [executable.launchAs, ...programArguments(invocation, asFile)];
    if (pty === null && Object.keys(limits).length === 0) {
      return posixSpawn({
        argv,
        program: executable.path,
        environment: brief.environment,
        cwd,
        descriptors,
        group: "own-session",
      });
    }
    const helpers = {
      setsid: systemHelper("setsid"),
      prlimit: systemHelper("prlimit"),
      env: systemHelper("env"),
      sh: systemHelper("sh"),
    };
    const { words, environment } = leadIn(brief, helpers);
    // In our group, since setsid would fork if it led one.
    return posixSpawn({
      argv: prefixed([...enrol, ...words], argv),
      environment,
      cwd,
      descriptors,
      group: process.pid,
    });
  } finally {
    opened.close();
    for (const descriptor of SHEPHERD.streams) closeSync(descriptor);
  }
}
