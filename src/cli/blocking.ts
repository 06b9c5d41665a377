import { ENDING_SIGNALS } from "./exit-status.js";

const BLOCK: number = 2;

/** Claude Code runs the command unless a failed hook exits 2, so every way out but success becomes that. */
export function blockOnFailure([subcommand, step]: readonly string[]): void {
  // These two are the rewritten command, which keeps its own exit status.
  if (subcommand !== "hook" || step === "exec" || step === "page") return;
  for (const name of ENDING_SIGNALS) process.on(name, () => process.exit(BLOCK));
  process.stdout.on("error", () => process.exit(BLOCK));
  process.on("exit", (status) => {
    if (status !== 0 || process.exitCode) process.exitCode = BLOCK;
  });
}
