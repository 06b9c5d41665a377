// Scripts of our own that a backend runs, the way it would run a request, to see what this host really enforces.
import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { messageOf } from "../errors.js";
import type { Finding, Mount } from "../machine/inputs.js";
import { printable } from "../printable.js";
import type { Ending, Launched, Sandbox } from "./backend.js";
import { SANDBOX_TMP } from "./layout.js";
import type { EntrySpec } from "./remote/messages.js";

const TIMEOUT_MS: number = 60_000;

export const SHARED_TMP: Mount = { kind: "scratch", path: SANDBOX_TMP };

/**
 * Each peer marks itself, waits until the other is up, and reports all that it can reach. Finding its own
 * mark is the control. `kill -0 -1` succeeds if any process but itself and the init can be signalled.
 */
export const PEER_SCRIPT: string = `
: >"/tmp/$MARK"; echo up; read -r _
kill -0 -1 2>/dev/null && seen=can-signal
for name in net user pid ipc mnt; do seen="$seen $(readlink /proc/self/ns/$name)"; done
echo /tmp/* $seen $(cat /proc/[0-9]*/environ)
read -r _`;

export interface TestInstance {
  /** The namespaces that its entries must not share. */
  readonly privateNamespaces: readonly string[];
  /** Gives the holder's note. */
  open(): Promise<string>;
  /** An entry that runs `PEER_SCRIPT`, with a piped stdin and `MARK` set. */
  build(holder: string, mark: string): Promise<Sandbox>;
  release(holder: string | null): Promise<void>;
}

/** `script` for `sh`, with no input, limits or network. */
export function ownSpec(
  sh: string,
  script: string,
  mounts: readonly Mount[],
  environment: EntrySpec["environment"],
): EntrySpec {
  return {
    ...{ id: randomUUID(), mode: "fresh-instance", generation: 0, instance: null },
    invocation: { argv: [sh, "-c", script] },
    executable: { path: sh, realPath: sh, launchAs: sh },
    view: { mounts, watched: [] },
    ...{ cwd: "/", environment, stdin: "none", limits: {}, pty: null, network: null, cache: null },
  };
}

export async function runProbe(
  sandbox: Sandbox,
): Promise<{ stdout: string; stderr: string; ending: Ending }> {
  const launched = await startWithDeadline(sandbox);
  const [stdout, stderr, ending] = await Promise.all([
    text(launched.stdout),
    text(launched.stderr),
    launched.ended,
  ]);
  return { stdout, stderr, ending };
}

/** Runs two entries of one real instance side by side. */
export async function testIsolation(instance: TestInstance): Promise<Finding<"passed">> {
  const peers: Launched[] = [];
  let holder: string | null = null;

  /** Gives a function that lets the peer go on, and returns its report. */
  const startPeer = async (note: string, mark: string): Promise<() => Promise<string>> => {
    const peer = await startWithDeadline(await instance.build(note, mark));
    peers.push(peer);
    peer.stdin?.on("error", () => {});
    const complaint = text(peer.stderr);
    const lines = createInterface({ input: peer.stdout })[Symbol.asyncIterator]();
    if ((await lines.next()).done) throw new Error(`an entry could not join: ${(await complaint).trim()}`);
    return async () => {
      peer.stdin?.write("\n");
      return String((await lines.next()).value);
    };
  };

  try {
    holder = await instance.open();
    const [one, other] = [randomUUID(), randomUUID()];
    const [askOne, askOther] = [await startPeer(holder, one), await startPeer(holder, other)];
    const [first, second] = [await askOne(), await askOther()];
    requireApart(first, one, other);
    requireApart(second, other, one);
    if (!isShared("net", first, second)) throw new Error("the entries do not share a network");
    const shared = instance.privateNamespaces.find((name) => isShared(name, first, second));
    if (shared !== undefined) throw new Error(`the entries share their ${shared} namespace`);
    return { found: "passed" };
  } catch (error) {
    const cause = `The isolation self-test failed: ${printable(messageOf(error))}.`;
    return {
      obstacle: { cause, remedy: "Queue requests with `wait`. `sallyport doctor` repeats the test." },
    };
  } finally {
    for (const peer of peers) peer.stdin?.end();
    await Promise.all(peers.map(({ ended }) => ended));
    // If this fails, the holder still ends once it is idle.
    await instance.release(holder).catch(() => {});
  }
}

async function startWithDeadline(sandbox: Sandbox): Promise<Launched> {
  const launched = await sandbox.start();
  const deadline = setTimeout(() => launched.terminate(0), TIMEOUT_MS);
  void launched.ended.then(() => clearTimeout(deadline));
  return launched;
}

function requireApart(seen: string, own: string, foreign: string): void {
  if (!seen.includes(`MARK=${own}`)) throw new Error("an entry could not find its own process");
  if (seen.includes(`MARK=${foreign}`)) throw new Error("one entry read another's environment");
  if (seen.includes("can-signal")) throw new Error("an entry can signal a process outside itself");
  if (!seen.includes(`/tmp/${foreign}`)) throw new Error("the entries do not share /tmp");
}

function isShared(namespace: string, ...reports: readonly string[]): boolean {
  const [mine, theirs] = reports.map((seen) => new RegExp(` ${namespace}:\\[\\d+]`).exec(seen)?.[0]);
  if (mine === undefined || theirs === undefined) throw new Error(`the ${namespace} namespace is unknown`);
  return mine === theirs;
}
