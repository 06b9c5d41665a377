import { warn } from "./output.js";

const MAX_LINES_PER_SECOND: number = 10;

/** For a server: anyone who can reach it can cause a line. */
export function throttledLog(): (line: string) => void {
  let [second, lines] = [0, 0];
  return (line) => {
    const now = Math.floor(performance.now() / 1000);
    [second, lines] = [now, now === second ? lines + 1 : 1];
    if (lines <= MAX_LINES_PER_SECOND) warn(line);
  };
}
