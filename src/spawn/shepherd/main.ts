// The process that runs one entry for a gate, and ends all of it when the gate's connection drops.
import { readFileSync } from "node:fs";
import { messageOf } from "../../errors.js";
import type { Tree } from "../backend.js";
import { withinLimits } from "../limits/limited.js";
import { Channel } from "../remote/channel.js";
import type { Brief, Order, Report } from "../remote/messages.js";
import { serveTree } from "../remote/tree.js";
import { spawnCommand, systemHelper } from "./command.js";
import { Flock } from "./flock.js";
import { SHEPHERD } from "./start.js";

const channel: Channel<Order, Report> = new Channel(SHEPHERD.channel);
let tree: Tree | null = null;
try {
  const brief: Brief = JSON.parse(readFileSync(SHEPHERD.brief, "utf8"));
  const settings = { sh: systemHelper("sh"), ownProcesses: 0 };
  tree = await withinLimits(brief.limits, settings, (enrol) => new Flock(() => spawnCommand(brief, enrol)));
} catch (error) {
  const cause = `The command could not be started: ${messageOf(error)}.`;
  channel.send({
    type: "refused",
    obstacle: { cause, remedy: "Check that the program can be run from its folder." },
  });
}
if (tree !== null) await serveTree(channel, tree);
channel.close();
