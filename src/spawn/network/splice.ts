import type { Socket } from "node:net";

const FLUSHED_WITHIN_MS: number = 10_000;

/** Copies both ways, with backpressure. One side's end of data is passed on; its failure closes both. */
export function splice(left: Socket, right: Socket): void {
  for (const [from, to] of [
    [left, right],
    [right, left],
  ] as const) {
    from
      .on("error", () => to.destroy())
      .once("close", () => (from.readableEnded ? closeOnceFlushed(to) : to.destroy()));
    from.pipe(to);
    if (from.destroyed) to.destroy();
  }
}

/** A peer that never reads must not keep the descriptor, or the process. */
function closeOnceFlushed(socket: Socket): void {
  if (socket.destroyed) return;
  const limit = setTimeout(() => socket.destroy(), FLUSHED_WITHIN_MS);
  socket.once("close", () => clearTimeout(limit)).destroySoon();
}
