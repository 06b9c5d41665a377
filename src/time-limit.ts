/** Like `setTimeout`, but after a stall of the event loop, waiting input gets its turn first. Returns its cancel. */
export function timeLimit(limitMs: number, expire: () => void): () => void {
  let turn: NodeJS.Immediate | undefined;
  const timer = setTimeout(() => {
    turn = setImmediate(expire);
  }, limitMs);
  return () => {
    clearTimeout(timer);
    clearImmediate(turn);
  };
}
