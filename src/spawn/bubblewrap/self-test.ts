import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { messageOf } from "../../errors.js";
import type { Finding, View } from "../../machine/inputs.js";
import { printable } from "../../printable.js";
import { SANDBOX_TMP } from "../layout.js";
import { withStreams } from "../streams.js";
import { systemMounts } from "../system-view.js";
import { Watchdog } from "../watchdog.js";
import type { Helpers } from "./helpers.js";
import type { Instance } from "./instance.js";

const TIMEOUT_MS: number = 20_000;
const PRIVATE_NAMESPACES: readonly string[] = ["user", "pid", "ipc", "mnt"];

/**
 * Each peer marks itself, waits until the other is up, and reports all that it can reach. Finding its own
 * mark is the control. `kill -0 -1` succeeds if any process but itself and the init can be signalled.
 */
const SCRIPT: string = `
: >"/tmp/$MARK"; echo up; read -r
kill -0 -1 2>/dev/null && echo -n "signals "
for file in /proc/[0-9]*/environ; do
  while read -r -d '' variable; do echo -n "$variable "; done 2>/dev/null <"$file"
done
echo /tmp/* $(readlink /proc/$$/ns/{net,${PRIVATE_NAMESPACES.join(",")}})
read -r`;

interface Peer {
  readonly mark: string;
  /** Lets it go on, and gives the words of its next line. */
  hear(): Promise<string[]>;
}

/** Runs two entries of one real instance side by side, the way that requests would be. */
export async function testIsolation(kept: Instance, helpers: Helpers): Promise<Finding<"passed">> {
  const view: View = { mounts: [...systemMounts(), { kind: "scratch", path: SANDBOX_TMP }], watched: [] };
  const watchdog = new Watchdog(helpers.sh, null);
  const deadline = setTimeout(() => void watchdog.close(), TIMEOUT_MS);
  const ends: Promise<unknown>[] = [];
  let note: string | null = null;

  const startPeer = async (holder: string): Promise<Peer> => {
    const mark = randomUUID();
    const spec = {
      invocation: { command: SCRIPT },
      executable: { path: helpers.bash, realPath: helpers.bash, launchAs: helpers.bash },
      cwd: "/",
      environment: { MARK: mark },
      stdin: "stream",
      view,
    } as const;
    const { stdin, stdout, stderr, ended } = await withStreams(spec, (streams) =>
      kept.enter(spec, holder, { group: watchdog.group, streams }),
    );
    const complaint = text(stderr);
    const lines = createInterface({ input: stdout })[Symbol.asyncIterator]();
    stdin?.on("error", () => {});
    ends.push(ended.then(() => stdin?.destroy()));
    if ((await lines.next()).done) throw new Error(`an entry could not join: ${(await complaint).trim()}`);
    return {
      mark,
      hear: async () => {
        stdin?.write("\n");
        return String((await lines.next()).value).split(" ");
      },
    };
  };

  try {
    await kept.open(
      { generation: 0, idleTimeoutMs: 0, view },
      async () => {},
      async (holder) => {
        note = holder;
        await compare(await startPeer(holder), await startPeer(holder));
      },
    );
    return { found: "passed" };
  } catch (error) {
    return {
      obstacle: {
        cause: `The isolation self-test failed: ${printable(messageOf(error))}.`,
        remedy: "Queue requests with `wait`. `sallyport doctor` repeats the test.",
      },
    };
  } finally {
    clearTimeout(deadline);
    await watchdog.close();
    await Promise.all(ends);
    await kept.release(note);
  }
}

async function compare(occupant: Peer, entrant: Peer): Promise<void> {
  const [first, second] = [await occupant.hear(), await entrant.hear()];
  for (const [seen, self, other] of [
    [first, occupant, entrant],
    [second, entrant, occupant],
  ] as const) {
    if (!seen.includes(`MARK=${self.mark}`)) throw new Error("an entry could not find its own process");
    if (seen.includes(`MARK=${other.mark}`)) throw new Error("one entry read another's environment");
    if (seen.includes("signals")) throw new Error("an entry can signal a process outside itself");
    if (!seen.includes(`/tmp/${other.mark}`)) throw new Error("the entries do not share /tmp");
  }
  const isShared = (name: string): boolean => {
    const [mine, theirs] = [first, second].map((seen) => seen.find((word) => word.startsWith(`${name}:[`)));
    if (mine === undefined || theirs === undefined) throw new Error(`the ${name} namespace is unknown`);
    return mine === theirs;
  };
  if (!isShared("net")) throw new Error("the entries do not share a network");
  const shared = PRIVATE_NAMESPACES.find(isShared);
  if (shared !== undefined) throw new Error(`the entries share their ${shared} namespace`);
}
