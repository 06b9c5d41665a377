import type { Socket } from "node:net";

/** Copies both ways, with backpressure. One side's end of data is passed on; its failure closes both. */
export function splice(left: Socket, right: Socket): void {
  for (const [from, to] of [
    [left, right],
    [right, left],
  ] as const) {
    from
      .on("error", () => to.destroy())
      .once("close", () => (from.readableEnded ? to.destroySoon() : to.destroy()));
    from.pipe(to);
    if (from.destroyed) to.destroy();
  }
}
