import { constants } from "node:os";
import type { RunResult } from "../runtime/types.js";

export const EXIT = { problem: 1, timedOut: 124, ownError: 125, refused: 126, notFound: 127 } as const;

export const ENDING_SIGNALS: readonly NodeJS.Signals[] = ["SIGINT", "SIGTERM", "SIGHUP"];

/** `received` is the signal that made the CLI end the command, if one did. */
export function exitStatusOf(result: RunResult, received: NodeJS.Signals | null): number {
  switch (result.status) {
    case "exited":
      return result.exitCode ?? EXIT.ownError;
    case "running":
      return 0;
    case "refused":
      return result.code === "cancelled" && received !== null ? signalStatus(received) : EXIT.refused;
    case "timed-out":
      return EXIT.timedOut;
    case "killed":
      return result.code === "limit-exceeded" && result.exitCode
        ? result.exitCode
        : signalStatus(received ?? result.signal ?? "SIGKILL");
    case "failed":
      return result.code === "program-not-found" ? EXIT.notFound : EXIT.ownError;
    case "uncertain":
      return EXIT.ownError;
  }
}

export function signalStatus(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}
