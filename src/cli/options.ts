import { type Command, InvalidArgumentError } from "commander";
import { MAX_UID } from "../policy/bounds.js";
import { DURATION_FORM, durationMsOf } from "../policy/duration.js";

const AGE_UNIT_MS: Readonly<Record<string, number>> = {
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
  d: 86_400_000,
  w: 604_800_000,
};

export interface CommonOptions {
  readonly policy?: string;
  readonly state?: string;
  readonly workspace?: string;
  readonly json?: true;
}

/** A command that only groups subcommands takes none. Each subcommand does. */
export function addCommonOptions(command: Command): void {
  for (const subcommand of command.commands) addCommonOptions(subcommand);
  if (command.commands.length > 0 && command.options.length === 0) return;
  command
    .option("--policy <file>", "the policy (default: the nearest sallyport.toml)", onePath)
    .option("--state <dir>", "the state folder (default: ~/.local/state/sallyport)", onePath)
    .option("--workspace <dir>", "the workspace (default: the current folder)", onePath)
    .option("--json", "print the result as one JSON value");
}

/** If the last value won, a flag appended to a wrapper script could replace its policy. */
export function once(value: string, previous: unknown): string {
  if (previous !== undefined) throw new InvalidArgumentError("Give this option only once.");
  return value;
}

/** An unset shell variable must not select the default, or the current folder. */
export function onePath(value: string, previous: unknown): string {
  if (value === "") throw new InvalidArgumentError("Expected a path.");
  return once(value, previous);
}

export function parseDurationMs(text: string, previous: unknown): number {
  const durationMs = durationMsOf(once(text, previous));
  if (durationMs === null) throw new InvalidArgumentError(`Expected ${DURATION_FORM}.`);
  return durationMs;
}

/** Unlike a duration, an age may be zero, or years. NaN if it is none. */
export function ageMsOf(text: string): number {
  const [, amount, unit = ""] = /^(\d{1,9})(ms|[smhdw])$/.exec(text) ?? [];
  return Number(amount) * (AGE_UNIT_MS[unit] ?? Number.NaN);
}

export function parseAgeMs(text: string, previous: unknown): number {
  const ageMs = once(text, previous) === "0" ? 0 : ageMsOf(text);
  if (!Number.isSafeInteger(ageMs)) throw new InvalidArgumentError("Expected an age such as 0s, 12h or 30d.");
  return ageMs;
}

export function parseCount(text: string, previous: unknown): number {
  if (!/^\d{1,15}$/.test(once(text, previous))) throw new InvalidArgumentError("Expected a whole number.");
  return Number(text);
}

export function parseUid(text: string, previous: unknown): number {
  if (!/^\d+$/.test(once(text, previous)) || Number(text) > MAX_UID)
    throw new InvalidArgumentError("Expected a numeric UID.");
  return Number(text);
}

export function addUid(text: string, earlier: readonly number[] = []): number[] {
  return [...earlier, parseUid(text, undefined)];
}

export function parseMode(text: string, previous: unknown): number {
  if (!/^0?[0-7]{3}$/.test(once(text, previous)))
    throw new InvalidArgumentError("Expected a mode such as 0660.");
  return Number.parseInt(text, 8);
}
