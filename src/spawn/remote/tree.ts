import type { Ending, LaunchContext, Tree } from "../backend.js";
import type { ProcessIdentity } from "../linux/processes.js";
import type { Channel } from "./channel.js";
import type { Order, Report } from "./messages.js";

/** Past the grace, a process that has not obeyed loses the connection, which is the entry's lease. */
const OBEYED_WITHIN_MS: number = 5000;

/** An entry that another process runs for us. `ifCut` is its ending if that process falls silent. */
export function followTree(
  channel: Channel<Report, Order>,
  { recordHolder, onRefusedHost }: LaunchContext,
  ifCut: Ending,
): Tree {
  const limits: NodeJS.Timeout[] = [];
  let hasEnded = false;
  let setRoot: (root: ProcessIdentity | null) => void = () => {};
  const root = new Promise<ProcessIdentity | null>((resolve) => {
    setRoot = resolve;
  });

  const listen = async (): Promise<Ending> => {
    for (let report = await channel.next(); report !== null; report = await channel.next()) {
      if (report.type === "ended") return report.ending;
      if (report.type === "refused") return { kind: "unstarted", obstacle: report.obstacle };
      if (report.type === "root") setRoot(report.root);
      if (report.type === "refused-host") onRefusedHost(report.refusal);
      if (report.type !== "holder") continue;
      // Without our word the command is not started.
      if (
        !(await recordHolder(report.holder).then(
          () => true,
          () => false,
        ))
      ) {
        return {
          kind: "unstarted",
          obstacle: { cause: "Its instance could not be recorded.", remedy: "Send it again." },
        };
      }
      channel.send({ type: "recorded" });
    }
    return ifCut;
  };
  const ended = listen()
    .catch(() => ifCut)
    .finally(() => {
      hasEnded = true;
      for (const limit of limits) clearTimeout(limit);
      setRoot(null);
      channel.close();
    });

  const terminate = (graceMs: number): boolean => {
    if (hasEnded) return false;
    channel.send({ type: "terminate", graceMs });
    limits.push(setTimeout(() => channel.close(), graceMs + OBEYED_WITHIN_MS));
    return true;
  };
  return { root, ended, terminate };
}

const MAX_GRACE_MS: number = 60_000;

/** The other side: runs `tree` for whoever holds the connection, and no longer. */
export async function serveTree(channel: Channel<Order, Report>, tree: Tree): Promise<void> {
  const obey = async (): Promise<void> => {
    for (let order = await channel.next(); order?.type === "terminate"; order = await channel.next()) {
      tree.terminate(
        Number.isInteger(order.graceMs) ? Math.max(0, Math.min(order.graceMs, MAX_GRACE_MS)) : 0,
      );
    }
  };
  void obey()
    .catch(() => {})
    .then(() => tree.terminate(0));
  channel.send({ type: "root", root: await tree.root });
  channel.send({ type: "ended", ending: await tree.ended });
}
