import { mkdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { contentsOf } from "../../src/testing/machine/pinned-folder.js";
import { runScript, waitFor } from "../support/index.js";

export const HIGH_DESCRIPTOR = 1017;

/** Script text: `hold(pid)` opens the peer's things without close-on-exec, as a careless library would. */
export const HOLD = `
  import fs from "node:fs";
  import { createRequire } from "node:module";
  const libc = createRequire(dist)("koffi").load("libc.so.6");
  const folder = outside + "/private";
  function hold(pid) {
    const fcntl = libc.func("int fcntl(int, int, int)");
    const [F_DUPFD, F_SETFD, AF_UNIX, SOCK_STREAM, SYS_PIDFD_OPEN] = [0, 2, 1, 1, 434];
    const file = fs.openSync(folder + "/secret", "r+");
    const held = {
      file,
      folder: fs.openSync(folder, "r"),
      socket: libc.func("int socket(int, int, int)")(AF_UNIX, SOCK_STREAM, 0),
      pidfd: libc.func("long syscall(long, long, long)")(SYS_PIDFD_OPEN, pid, 0),
      high: fcntl(file, F_DUPFD, ${HIGH_DESCRIPTOR}),
    };
    for (const [name, descriptor] of Object.entries(held)) {
      if (fcntl(descriptor, F_SETFD, 0) !== 0) throw new Error("cannot hold the " + name);
    }
    return held;
  }`;

/** A live process of the same UID, with things of its own. It also occupies the owner "busy". */
export async function startPeer(where, marker) {
  const folder = join(where.outside, "private");
  mkdirSync(folder, { mode: 0o700 });
  where.write(join(folder, "secret"), "the peer's secret\n", 0o600);
  const running = runScript(
    where,
    `${HOLD}
    import net from "node:net";
    const touches = [];
    process.on("SIGUSR2", () => touches.push("signal"));
    const server = net.createServer((socket) => (touches.push("connection"), socket.destroy()));
    await new Promise((resolve) => server.listen(folder + "/socket", resolve));
    await (await openGate({ workspace, state, policy: { entry: { occupied: true } } })).close();
    const gate = await openGate({ workspace, state, policy: { default: "allow" } });
    const occupant = await gate.start({ owner: "busy", argv: ["sleep", "${marker}"] });
    print(hold(process.pid));
    for await (const _ of process.stdin);
    await gate.close();
    print({ touches, occupant: (await occupant.result).status });
    server.close();`,
    { stdin: null },
  );
  await waitFor(() => running.stdoutSoFar().endsWith("\n") || running.child.exitCode !== null);
  if (running.child.exitCode !== null) throw new Error(`The peer failed: ${(await running).stderr}`);
  const { pid } = running.child;
  const held = Object.values(JSON.parse(running.stdoutSoFar()));
  return {
    pid,
    folder,
    /** Its files, and what each of its descriptors leads to, with offset and flags. */
    snapshot: () => [
      ...contentsOf(folder),
      ...held.map(
        (fd) => `${readlinkSync(`/proc/${pid}/fd/${fd}`)} ${readFileSync(`/proc/${pid}/fdinfo/${fd}`)}`,
      ),
    ],
    /** Ends it, and gives what reached it. */
    async stop() {
      running.child.stdin.end();
      return JSON.parse((await running).stdout.trimEnd().split("\n").at(-1));
    },
  };
}
