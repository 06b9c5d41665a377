import type { LaunchContext, Sandbox, WaitingTree } from "../backend.js";
import type { EntryFolder } from "../landlock/entry-folder.js";
import { Descriptors } from "../linux/descriptors.js";
import { posixSpawn } from "../linux/posix-spawn.js";
import { signalDescendants } from "../linux/processes.js";
import { openSocketPair } from "../linux/unix-socket.js";
import { ownScript } from "../own-script.js";
import { Channel } from "../remote/channel.js";
import { type EntrySpec, type LaunchSpec, launchSpecOf } from "../remote/messages.js";
import { followTree } from "../remote/tree.js";
import { type Streams, withStreams } from "../streams.js";
import { mapEnding } from "../tree.js";

/** Where the subreaper finds what it is given. Node would make its own 0, 1 and 2 non-blocking. */
export const SUBREAPER = { spec: 0, channel: 3, streams: [4, 5, 6] } as const;

export interface SubreaperInput {
  readonly spec: LaunchSpec;
  /** `null`: the command is not confined. */
  readonly entryFolder: EntryFolder | null;
}

export function buildInSubreaper(
  plan: EntrySpec,
  entryFolder: EntryFolder | null,
  context: LaunchContext,
): Promise<Sandbox> {
  return withStreams(plan, (streams) =>
    startSubreaper({ spec: launchSpecOf(plan), entryFolder }, streams, context),
  );
}

function startSubreaper(input: SubreaperInput, streams: Streams, context: LaunchContext): WaitingTree {
  const opened = new Descriptors();
  try {
    const [ours, theirs] = openSocketPair().map((end) => opened.hold(end)) as [number, number];
    const nothing = opened.nothing();
    const spec = opened.memoryFile(JSON.stringify(input));
    const descriptors = [spec, nothing, nothing, theirs, ...streams, context.lease ?? nothing];
    const subreaper = posixSpawn({
      argv: ownScript("spawn/subreaper/main.js"),
      descriptors,
      group: "own-session",
    });
    const tree = followTree(new Channel(opened.take(ours)), context, { kind: "unattended" });
    return mapEnding(tree, (ending) => {
      // Until it is reaped, its PID is still its own.
      if (ending.kind === "unattended") signalDescendants(subreaper.pid, "SIGKILL");
      subreaper.abandon();
      return ending;
    });
  } finally {
    opened.close();
  }
}
