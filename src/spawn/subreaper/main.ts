// The process that runs one entry for a gate, and ends all of it when the gate's connection drops.
import { readFileSync } from "node:fs";
import { messageOf } from "../../errors.js";
import type { Tree } from "../backend.js";
import { makeEntryFolder } from "../landlock/entry-folder.js";
import { withinLimits } from "../limits/limited.js";
import { Channel } from "../remote/channel.js";
import type { Order, Report } from "../remote/messages.js";
import { serveTree } from "../remote/tree.js";
import { removeFolder, systemRemovers } from "../remove-folder.js";
import { withCleanup } from "../tree.js";
import { startCommand } from "./command.js";
import { SUBREAPER, type SubreaperInput } from "./start.js";

function start({ spec: given, entryFolder }: SubreaperInput): Promise<Tree> {
  const clear = async (): Promise<void> => {
    if (entryFolder !== null) await removeFolder(entryFolder.folder, systemRemovers());
  };
  return withCleanup(clear, () => {
    const { spec, confinement } =
      entryFolder === null ? { spec: given, confinement: null } : makeEntryFolder(given, entryFolder);
    return withinLimits(spec.limits, { sh: "/bin/sh", ownProcesses: 0 }, (_words, cgroups) =>
      startCommand(spec, confinement, cgroups),
    );
  });
}

const channel: Channel<Order, Report> = new Channel(SUBREAPER.channel);
let tree: Tree | null = null;
try {
  tree = await start(JSON.parse(readFileSync(SUBREAPER.spec, "utf8")));
} catch (error) {
  const cause = `The command could not be started: ${messageOf(error)}.`;
  channel.send({
    type: "refused",
    obstacle: { cause, remedy: "Check that the program can be run from its folder." },
  });
}
if (tree !== null) await serveTree(channel, tree);
channel.close();
