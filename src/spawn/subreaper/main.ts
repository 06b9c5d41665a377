// The subreaper. A gate or a keeper starts one for each Landlock or waived host entry, which has no PID namespace to
// end its descendants. It holds the lease and a socket to its parent, and starts the command when told to. When the
// command exits or the socket closes, it ends all that is left, removes the entry's folder and cgroups, and exits.
import { readFileSync } from "node:fs";
import { messageOf } from "../../errors.js";
import type { Tree } from "../backend.js";
import { removeFolder, systemRemovers } from "../folders.js";
import { makeEntryFolder } from "../landlock/entry-folder.js";
import { withinLimits } from "../limits/limited.js";
import { Channel } from "../remote/channel.js";
import type { Order, Report } from "../remote/messages.js";
import { serveTree } from "../remote/tree.js";
import { withCleanup } from "../tree.js";
import { startCommand } from "./command.js";
import { SUBREAPER, type SubreaperInput } from "./start.js";

const DISCARDED: Tree = {
  root: Promise.resolve(null),
  ended: Promise.resolve({ kind: "killed" }),
  terminate: () => {},
};

const channel: Channel<Order, Report> = new Channel(SUBREAPER.channel);

function run({ spec: given, entryFolder }: SubreaperInput): Promise<Tree> {
  const clear = (): unknown => entryFolder && removeFolder(entryFolder.folder, systemRemovers());
  return withCleanup(clear, () => {
    const { spec, confinement } =
      entryFolder === null ? { spec: given, confinement: null } : makeEntryFolder(given, entryFolder);
    return withinLimits(spec.limits, 0, async (cgroups) =>
      (await channel.next())?.type === "start" ? startCommand(spec, confinement, cgroups) : DISCARDED,
    );
  });
}

try {
  await serveTree(channel, await run(JSON.parse(readFileSync(SUBREAPER.spec, "utf8"))));
} catch (error) {
  const cause = `The command could not be started: ${messageOf(error)}.`;
  channel.send({
    type: "refused",
    obstacle: { cause, remedy: "Check that the program can be run from its folder." },
  });
}
channel.close();
