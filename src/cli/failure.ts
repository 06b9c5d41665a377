import { CommanderError } from "commander";
import { messageOf, SallyportError } from "../errors.js";
import { EXIT } from "./exit-status.js";
import { printJson, warn } from "./output.js";

export function usageError(message: string): SallyportError {
  return new SallyportError("invalid-options", message);
}

/** Sallyport's own failures all exit 125, so that none passes for a command's status. */
export function reportFailure(error: unknown, json: boolean): void {
  // Commander ends --help and --version by throwing too.
  if (error instanceof CommanderError && error.exitCode === 0) return;
  process.exitCode = EXIT.ownError;
  const { code, message } = explain(error);
  if (json) printJson({ error: { code, message } });
  else for (const line of message.split("\n")) warn(line);
}

function explain(error: unknown): { code: string; message: string } {
  if (error instanceof SallyportError) return error;
  if (!(error instanceof CommanderError)) return { code: "internal-error", message: messageOf(error) };
  if (error.code === "commander.help") return usageError("Name one of the subcommands in --help.");
  // Commander repeats the word that it refuses, and a URL may hold a password.
  const message = error.message.replace(/^error: /, "").replace(/:\/\/.*'/s, "://...'");
  return usageError(`${message}\nSee --help.`);
}
