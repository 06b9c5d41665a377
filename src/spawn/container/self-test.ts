import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { messageOf } from "../../errors.js";
import type { Finding, View } from "../../machine/inputs.js";
import { printable } from "../../printable.js";
import type { Launched } from "../backend.js";
import { SANDBOX_TMP } from "../layout.js";
import { CALL_TIMEOUT_MS } from "./engine.js";
import { Instance } from "./instance.js";
import { ownSpec } from "./probe.js";
import type { Setup } from "./settings.js";

const PRIVATE_NAMESPACES: readonly string[] = ["pid", "ipc", "mnt"];
const VIEW: View = { mounts: [{ kind: "scratch", path: SANDBOX_TMP }], watched: [] };

/** Each peer marks itself, waits until the other is up, and reports all that it can reach. Its own mark is the control. */
const SCRIPT: string = `
: >"/tmp/$MARK"; echo up; read -r _
for name in net ${PRIVATE_NAMESPACES.join(" ")}; do seen="$seen $(readlink /proc/self/ns/$name)"; done
echo /tmp/* $seen $(cat /proc/[0-9]*/environ)
read -r _`;

/** Runs two entries of one real instance side by side, the way that requests would be. */
export async function testIsolation(setup: Setup): Promise<Finding<"passed">> {
  const kept = new Instance(setup, randomUUID());
  const peers: Launched[] = [];
  const deadline = setTimeout(() => peers.map((peer) => peer.terminate(0)), CALL_TIMEOUT_MS);

  /** Gives a function that lets the peer go on, and gives its report. */
  const startPeer = async (holder: string, mark: string): Promise<() => Promise<string>> => {
    const plan = ownSpec(setup, SCRIPT);
    const environment = { ...plan.environment, MARK: mark };
    const peer = await kept.enter(setup, { ...plan, environment, view: VIEW, stdin: "stream" }, holder, []);
    peers.push(peer);
    peer.stderr.resume();
    const lines = createInterface({ input: peer.stdout })[Symbol.asyncIterator]();
    await lines.next();
    return async () => {
      peer.stdin?.write("\n");
      return String((await lines.next()).value);
    };
  };

  try {
    const holder = await kept.open(setup, { generation: 0, idleTimeoutMs: 0, view: VIEW });
    const [one, other] = [randomUUID(), randomUUID()];
    const [hearOne, hearOther] = [await startPeer(holder, one), await startPeer(holder, other)];
    const [first, second] = [await hearOne(), await hearOther()];
    requireApart(first, one, other);
    requireApart(second, other, one);
    compareNamespaces(first, second);
    return { found: "passed" };
  } catch (error) {
    return { obstacle: selfTestFailed(messageOf(error)) };
  } finally {
    for (const peer of peers) peer.stdin?.end();
    await Promise.all(peers.map(({ ended }) => ended));
    clearTimeout(deadline);
    // An idle holder ends by itself.
    await kept.release().catch(() => {});
  }
}

function selfTestFailed(cause: string): { cause: string; remedy: string } {
  return {
    cause: `The isolation self-test failed: ${printable(cause)}.`,
    remedy: "Queue requests with `wait`. `sallyport doctor` repeats the test.",
  };
}

function requireApart(seen: string, own: string, foreign: string): void {
  if (!seen.includes(`MARK=${own}`)) throw new Error("an entry could not find its own process");
  if (seen.includes(`MARK=${foreign}`)) throw new Error("one entry read another's environment");
  if (!seen.includes(`/tmp/${foreign}`)) throw new Error("the entries do not share /tmp");
}

function compareNamespaces(first: string, second: string): void {
  const isShared = (name: string): boolean => {
    const [mine, theirs] = [first, second].map((seen) => new RegExp(` ${name}:\\[\\d+]`).exec(seen)?.[0]);
    if (mine === undefined || theirs === undefined) throw new Error(`the ${name} namespace is unknown`);
    return mine === theirs;
  };
  if (!isShared("net")) throw new Error("the entries do not share a network");
  const shared = PRIVATE_NAMESPACES.find(isShared);
  if (shared !== undefined) throw new Error(`the entries share their ${shared} namespace`);
}
