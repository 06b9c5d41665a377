import { deeper, type Findings, type Scope } from "./findings.js";
import { couldBeOption, readOptions } from "./options.js";
import { readScript } from "./script.js";
import { assign, readArithmetic } from "./variables.js";
import { ANYTHING, couldBe, isScriptFile, isSingle, startOf, type Word } from "./word.js";

const setOf = (names: string): ReadonlySet<string> => new Set(names.split(" "));

/** Builtins that only steer the script. Whatever else their arguments do is judged apart. */
export const BOOKKEEPING = setOf(
  ": true false test [ break continue return exit shift wait set local declare typeset export readonly unset read mapfile readarray getopts let eval trap",
);
/** Builtins that run text from elsewhere, or change what later text means. */
const OPAQUE = setOf(". source alias enable hash fc bind compgen complete jobs shopt history");
export const BUILTINS: ReadonlySet<string> = new Set([
  ...BOOKKEEPING,
  ...OPAQUE,
  ...setOf("builtin command exec cd pushd popd dirs pwd echo printf kill type umask ulimit unalias disown"),
]);

const DECLARES = setOf("local declare typeset export readonly");
const READS = { flags: "-r -s -e", values: "-a -d -i -n -N -p -t -u" };
const MAPS = { flags: "-t", values: "-d -n -O -s -u" };
const HARMLESS_MODES = /^(?:[-+][euxvfEC]*o?|pipefail|errexit|nounset|xtrace|noglob|errtrace|noclobber)$/;
const HARMLESS_SHOPT = /^(?:-[suq]|nullglob|globstar|dotglob|failglob|extglob|inherit_errexit)$/;

/** Notes the text that a builtin runs and the variables that it sets. */
export function readBuiltin(name: string, args: readonly Word[], text: string, scope: Scope): void {
  if (!isUnderstood(name, args, scope))
    scope.found.unknown(text, `"${name}" with an effect that cannot be known`);
}

function isUnderstood(name: string, args: readonly Word[], scope: Scope): boolean {
  const { found } = scope;
  const [first] = args;
  const operands = first?.text === "--" ? args.slice(1) : args;
  if (DECLARES.has(name)) return declare(name, args, found);
  switch (name) {
    case "eval":
      return run(operands, scope);
    case "trap":
      return /^-[lp]?$/.test(operands[0]?.text ?? "-") || run(operands.slice(0, 1), scope);
    case ".":
    case "source":
      // As with `bash FILE`, the file is not read. But it can change what later names mean.
      found.changesPath = true;
      return operands[0] !== undefined && isScriptFile(operands[0]);
    case "cd":
    case "pushd":
    case "popd":
      found.folders.push(args.at(-1) ?? ANYTHING);
      return true;
    case "let":
      for (const word of args) readArithmetic(found, word.text);
      return args.every(({ known }) => known);
    case "read":
    case "mapfile":
    case "readarray": {
      const { options, rest, isRisky, isUncertain } = readOptions(args, name === "read" ? READS : MAPS);
      const arrays = options.flatMap((option) => (option.name === "-a" && option.value) || []);
      for (const array of name === "read" ? arrays : rest) found.arrays.add(array.text);
      return fill([...arrays, ...rest], found) && !isRisky && !isUncertain;
    }
    case "getopts":
      return args.slice(0, 1).every(isSingle) && fill(operands.slice(1, 2), found);
    case "unset": {
      const names = args.filter((word) => !/^-[fv]$/.test(word.text));
      for (const word of names) found.unset.add(word.text);
      return fill(names, found);
    }
    case "printf": {
      const { options, rest } = readOptions(args, { values: "-v" });
      return (
        fill(
          options.flatMap(({ value }) => value ?? []),
          found,
        ) && !couldBeOption(rest[0])
      );
    }
    case "wait":
      return args.every((word) =>
        word.known ? !/^-\w*p/.test(word.text) : /^"?\$!"?$/.test(word.text) || !couldBeOption(word),
      );
    case "test":
    case "[":
      // `-v` evaluates a subscript in the name after it.
      return args.every((word, at) => {
        const next = args[at + 1];
        const couldSubscript = next !== undefined && (!next.known || next.text.includes("["));
        return (isSingle(word) || /^\$[#?]$/.test(word.text)) && !(couldBe(word, "-v") && couldSubscript);
      });
    case "set": {
      const end = args.findIndex((word) => word.text === "--");
      const modes = (end < 0 ? args : args.slice(0, end)).map(({ text }) => text);
      if (modes.includes("-a")) found.effect("set -a", "exporting every variable");
      return modes.every((mode) => HARMLESS_MODES.test(mode) || /^[-+]a$/.test(mode));
    }
    case "shopt":
      return args.every((word) => HARMLESS_SHOPT.test(word.text));
    case "jobs":
    case "hash":
      return args.every((word) => /^-[lr]$/.test(word.text));
    default:
      return !OPAQUE.has(name);
  }
}

function run(words: readonly Word[], scope: Scope): boolean {
  if (!words.every(({ known }) => known)) return false;
  readScript(words.map(({ text }) => text).join(" "), deeper(scope));
  return true;
}

/** Notes variables that are set by name. Bash would evaluate a subscript there. */
function fill(names: readonly Word[], found: Findings): boolean {
  if (!names.every(({ known, text }) => known && /^\w+$/.test(text))) return false;
  for (const { text } of names) assign(found, text, null);
  return true;
}

function declare(builtin: string, args: readonly Word[], found: Findings): boolean {
  // Not listed: -i, which evaluates every later value, and -n, which makes one name mean another.
  const { options, rest, isRisky } = readOptions(args, { flags: "-a -A -g -p -r -x" });
  const has = (flag: string): boolean => options.some(({ name }) => name === flag);
  return (
    !isRisky &&
    rest.every((word) => {
      const [head, name, equals] = /^(\w+)(\+?=|$)/.exec(startOf(word)) ?? [];
      if (head === undefined || name === undefined || !isSingle(word) || !(word.known || equals))
        return false;
      const value = startOf(word).slice(head.length);
      if (has("-a") || has("-A")) found.arrays.add(name);
      if (value.startsWith("(") || (value === "" && !word.known)) found.lists.add(name);
      assign(found, name, word.known ? value : null, builtin === "export" || has("-x"));
      return true;
    })
  );
}
