import { fchmodSync } from "node:fs";
import type { Plan } from "../machine/plan.js";
import type { Launched, Tree } from "./backend.js";
import { Descriptors, type Pipe } from "./linux/descriptors.js";

/** The descriptors that become a command's 0, 1 and 2. */
export type Streams = readonly [number, number, number];

/** Always pipes: a file or terminal of the host's could be reopened through /proc/self/fd. */
export async function withStreams(
  plan: Pick<Plan, "stdin"> & { readonly mapped?: boolean },
  start: (streams: Streams) => Tree | Promise<Tree>,
): Promise<Launched> {
  const opened = new Descriptors();
  const pipe = (): Pipe => {
    const ends = opened.pipe();
    // Under another UID, `echo > /dev/stderr` would be refused. The pipe has no name by which others could open it.
    if (plan.mapped) fchmodSync(ends.read, 0o666);
    return ends;
  };
  try {
    const stdin = plan.stdin === "none" ? null : pipe();
    const [stdout, stderr] = [pipe(), pipe()];
    const tree = await start([stdin?.read ?? opened.nothing(), stdout.write, stderr.write]);
    return {
      stdin: stdin && opened.writer(stdin.write),
      stdout: opened.reader(stdout.read),
      stderr: opened.reader(stderr.read),
      root: tree.root,
      ended: tree.ended,
      terminate: (graceMs) => tree.terminate(graceMs),
    };
  } finally {
    opened.close();
  }
}
