import { setImmediate } from "node:timers/promises";

/** Steps of one kind run faster back to back, and then share a flush. */
const SLICE_MS: number = 10;

export type Pace = () => Promise<void>;

/** Lets its callers go on in order, for one slice in each turn of the event loop, so that a burst cannot stall it. */
export function pacer(): Pace {
  let last: Promise<void> = Promise.resolve();
  let sliceEndsMs = 0;
  return () => {
    last = last.then(async () => {
      if (performance.now() < sliceEndsMs) return;
      await setImmediate();
      sliceEndsMs = performance.now() + SLICE_MS;
    });
    return last;
  };
}
