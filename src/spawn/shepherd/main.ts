// The process that runs one entry for a gate, and ends all of it when the gate's connection drops.
import { closeSync, readFileSync } from "node:fs";
import { messageOf } from "../../errors.js";
import { Descriptors } from "../linux/descriptors.js";
import type { Pidfd } from "../linux/pidfd.js";
import { posixSpawn } from "../linux/posix-spawn.js";
import { programArguments } from "../program-arguments.js";
import { Channel } from "../remote/channel.js";
import type { Brief, Order, Report } from "../remote/messages.js";
import { serveTree } from "../remote/tree.js";
import { Flock } from "./flock.js";
import { SHEPHERD } from "./start.js";

function spawnCommand({ invocation, executable, cwd, environment }: Brief): Pidfd {
  const opened = new Descriptors();
  const descriptors: number[] = [...SHEPHERD.streams];
  try {
    const words = programArguments(
      invocation,
      (script) => `/dev/fd/${descriptors.push(opened.memoryFile(script)) - 1}`,
    );
    const argv = [executable.launchAs, ...words] as const;
    return posixSpawn({
      argv,
      program: executable.path,
      environment,
      cwd,
      descriptors,
      group: "own-session",
    });
  } finally {
    opened.close();
    for (const descriptor of SHEPHERD.streams) closeSync(descriptor);
  }
}

const channel: Channel<Order, Report> = new Channel(SHEPHERD.channel);
let flock: Flock | null = null;
try {
  flock = new Flock(() => spawnCommand(JSON.parse(readFileSync(SHEPHERD.brief, "utf8"))));
} catch (error) {
  const cause = `The command could not be started: ${messageOf(error)}.`;
  channel.send({
    type: "refused",
    obstacle: { cause, remedy: "Check that the program can be run from its folder." },
  });
}
if (flock !== null) await serveTree(channel, flock);
channel.close();
