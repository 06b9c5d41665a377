import { setImmediate } from "node:timers/promises";

export type Pace = () => Promise<void>;

/** Lets its callers go on in order, one for each turn of the event loop, so that a burst cannot stall the loop. */
export function pacer(): Pace {
  let last: Promise<void> = Promise.resolve();
  return () => {
    last = last.then(() => setImmediate());
    return last;
  };
}
