import type { Readable } from "node:stream";

export interface Status {
  /** `null` if bubblewrap failed before it made one. */
  readonly initPid: Promise<number | null>;
  /** `null` if the command never ran: bubblewrap reports a code only after a successful exec. */
  readonly exitCode: Promise<number | null>;
}

/** Reads `--json-status-fd`, which only the monitor outside the sandbox can write. */
export function watchStatus(pipe: Readable): Status {
  let text = "";
  pipe.on("error", () => {});
  pipe.on("data", (chunk: Buffer) => {
    text += chunk.toString("latin1");
  });
  const field = (pattern: RegExp): Promise<number | null> =>
    new Promise((resolve) => {
      pipe.on("close", () => resolve(null));
      pipe.on("data", () => {
        const match = pattern.exec(text);
        if (match !== null) resolve(Number(match[1]));
      });
    });
  return { initPid: field(/"child-pid": *(\d+)\D/), exitCode: field(/"exit-code": *(\d+)\D/) };
}
