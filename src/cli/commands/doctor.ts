import type { Command } from "commander";
import type { Diagnosis } from "../../doctor/types.js";
import { EXIT } from "../exit-status.js";
import type { CommonOptions } from "../options.js";
import { printJson, printTable } from "../output.js";
import { withGate } from "../with-gate.js";

export const HELP: string = `
Exit status: 1 if a problem stops every command; 125 Sallyport's own error.

Examples:
  sallyport doctor
  sallyport doctor --policy strict.toml --json`;

export function define(command: Command): void {
  command.description("say what this host can enforce, and how to fix what it cannot").action(doctor);
}

async function doctor(options: CommonOptions): Promise<void> {
  const diagnoses = await withGate(options, (gate) => gate.doctor());
  if (options.json) printJson(diagnoses);
  else printTable(diagnoses.flatMap(rowsOf));
  if (diagnoses.some(({ status }) => status === "problem")) process.exitCode = EXIT.problem;
}

function rowsOf({ status, name, message, remedy }: Diagnosis): string[][] {
  return [[status, name, message], ...(remedy ? [["", "", `remedy: ${remedy}`]] : [])];
}
