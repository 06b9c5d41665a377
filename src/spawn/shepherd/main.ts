// The process that runs one entry for a gate, and ends all of it when the gate's connection drops.
import { readFileSync } from "node:fs";
import { messageOf } from "../../errors.js";
import type { Tree } from "../backend.js";
import { furnish } from "../landlock/quarters.js";
import { withinLimits } from "../limits/limited.js";
import { Channel } from "../remote/channel.js";
import type { Order, Report } from "../remote/messages.js";
import { serveTree } from "../remote/tree.js";
import { removeFolder, systemRemovers } from "../remove-folder.js";
import { holding } from "../tree.js";
import { startCommand } from "./command.js";
import { type Charge, SHEPHERD } from "./start.js";

function start({ brief: given, quarters }: Charge): Promise<Tree> {
  const clear = async (): Promise<void> => {
    if (quarters !== null) await removeFolder(quarters.folder, systemRemovers());
  };
  return holding(clear, () => {
    const { brief, confinement } =
      quarters === null ? { brief: given, confinement: null } : furnish(given, quarters);
    return withinLimits(brief.limits, { sh: "/bin/sh", ownProcesses: 0 }, (_words, cgroups) =>
      startCommand(brief, confinement, cgroups),
    );
  });
}

const channel: Channel<Order, Report> = new Channel(SHEPHERD.channel);
let tree: Tree | null = null;
try {
  tree = await start(JSON.parse(readFileSync(SHEPHERD.brief, "utf8")));
} catch (error) {
  const cause = `The command could not be started: ${messageOf(error)}.`;
  channel.send({
    type: "refused",
    obstacle: { cause, remedy: "Check that the program can be run from its folder." },
  });
}
if (tree !== null) await serveTree(channel, tree);
channel.close();
