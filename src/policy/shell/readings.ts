import { basename } from "node:path/posix";
import { readOptions } from "./options.js";
import { PROGRAMS } from "./table.js";
import { ANYTHING, type Word } from "./word.js";

/** A command's arguments, as written and without the options that come before its subcommand. */
export interface Readings {
  readonly written: readonly Word[];
  readonly plain: readonly Word[];
  /** Other readings, which a deny must also consider. */
  readonly possible: readonly (readonly Word[])[];
  readonly isRisky: boolean;
}

/** `paths` are the names by which the program is known. */
export function readingsOf(paths: readonly string[], written: readonly Word[]): Readings {
  const grammar = paths
    .map((path) => PROGRAMS.get(basename(path)))
    .find((entry) => entry?.kind === "subcommands");
  if (grammar === undefined) return { written, plain: written, possible: [], isRisky: false };
  // rustup's `cargo +nightly test`.
  const hasToolchain = grammar === PROGRAMS.get("cargo") && written[0]?.text.startsWith("+") === true;
  const { options, rest, isRisky, isUncertain } = readOptions(written.slice(hasToolchain ? 1 : 0), grammar);
  if (rest.length === written.length) return { written, plain: written, possible: [], isRisky: false };
  const couldAlias = options.some(
    ({ list, value }) =>
      list === "riskyValues" && (!value?.known || /^(?:alias\.|include|help\.)/i.test(value.text)),
  );
  const couldSplit = options.some(({ value }) => value !== undefined && !value.known && !value.single);
  const isHidden = couldAlias || couldSplit || (isUncertain && rest.length > 1);
  // Only `-c` and its like are a risk in themselves: `git --version` is not.
  const isLone = rest.length === 0 && options.every(({ list }) => list === undefined);
  return {
    written,
    plain: rest,
    possible: isHidden ? [[ANYTHING]] : [],
    isRisky: (isRisky || isUncertain || hasToolchain) && !isLone,
  };
}
