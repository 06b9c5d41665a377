import { singleQuoted } from "../../single-quoted.js";

// Ways to have bash run a command. Each must really run it: the tests hold them against bash itself.

/** Where a disguise `hides`, only running the script would tell what it runs. */
export interface Disguise<Form> {
  readonly apply: (inner: Form, depth: number) => Form;
  readonly hides?: true;
}

type Argv = readonly string[];

function quote(word: string): string {
  // A leading NAME= would be an assignment.
  return /^[\w./:@%+,-]+$|^-[\w./:=,-]+$/.test(word) && word !== "time" ? word : singleQuoted(word);
}

export function textOf(argv: Argv): string {
  return argv.map(quote).join(" ");
}

export const QUOTINGS: readonly ((word: string) => string)[] = [
  quote,
  singleQuoted,
  (word) => `"${word.replace(/["$`\\]/g, "\\$&")}"`,
  (word) => (/^\w./.test(word) ? `\\${word[0]}${quote(word.slice(1))}` : quote(word)),
  (word) => (/^[\w-]./.test(word) ? `${word[0]}""${quote(word.slice(1))}` : quote(word)),
  (word) => `$'${word.replace(/^[a-z]|['\\]/g, (letter) => `\\x${letter.charCodeAt(0).toString(16)}`)}'`,
];

export const SEPARATORS: readonly string[] = [" ", "  ", "\t", " \\\n"];

/** From words to text in which some are computed. The first leaves them in plain sight. */
export const INDIRECTIONS: readonly ((argv: Argv) => string | null)[] = [
  () => null,
  ([name = "", ...args]) => `name=${quote(name)}; "$name" ${textOf(args)}`,
  ([name = "", ...args]) => `"$(printf %s ${quote(name)})" ${textOf(args)}`,
  ([name = "", ...args]) => `set -- ${textOf(args)}; ${quote(name)} "$@"`,
  (argv) => `set -- ${textOf(argv)}; "$@"`,
  (argv) => (argv.length > 1 ? `{${argv.map(singleQuoted).join(",")}}` : null),
  ([name = "", ...args]) =>
    args.length > 0 ? `printf '%s\\0' ${textOf(args)} | xargs -0 ${quote(name)}` : null,
];

export const WRAPPERS: readonly Disguise<Argv>[] = [
  ...["env", "env CI=1", "env --", "timeout 60", "timeout -s KILL 1m", "nice", "nice -n 5", "nohup"].map(
    before,
  ),
  ...["setsid -w", "stdbuf -oL", "sudo"].map(before),
  { ...before("xargs"), hides: true },
  { apply: (argv) => ["sh", "-c", textOf(argv)] },
  { apply: (argv) => ["bash", "-ec", `exec ${textOf(argv)}`] },
  { apply: (argv) => ["bash", "-c", `command ${textOf(argv)}`] },
  { apply: (argv) => ["sh", "-c", '"$@"', "sh", ...argv], hides: true },
  {
    apply: (argv) =>
      argv.some((word) => word === ";" || word.includes("{}"))
        ? argv
        : ["find", ".", "-maxdepth", "0", "-exec", ...argv, ";"],
  },
];

/** These run nothing else, so they change no decision. */
export const GROUPINGS: readonly Disguise<string>[] = [
  { apply: (text) => `( ${text} )` },
  { apply: (text) => `{ ${text}; }` },
  { apply: (text) => `{ # a comment\n${text}; }` },
];

export const COMPOUNDS: readonly Disguise<string>[] = [
  ...GROUPINGS,
  { apply: (text) => `true; ${text}` },
  { apply: (text) => `cd . && ${text}` },
  { apply: (text) => `false || ${text}` },
  { apply: (text) => `${text} | cat` },
  { apply: (text) => `${text} 2>&1` },
  { apply: (text) => `{ { ${text}; } & wait; }` },
  { apply: (text) => `true; time { ${text}; }` },
  { apply: (text) => `if true; then ${text}; fi` },
  { apply: (text) => `for once in 1; do ${text}; done` },
  { apply: (text) => `while true; do ${text}; break; done` },
  { apply: (text) => `case a in (a) ${text};; esac` },
  { apply: (text, depth) => `step${depth}() { ${text}; }; step${depth}` },
  { apply: (text) => `: "$( ${text} )"` },
  { apply: (text) => `: \`${text.replace(/[\\`$]/g, "\\$&")}\`` },
  { apply: (text) => `cat <( ${text} )` },
  { apply: (text) => `eval ${singleQuoted(text)}` },
  { apply: (text) => `bash -c ${singleQuoted(text)}` },
  { apply: (text) => `( trap ${singleQuoted(text)} EXIT )` },
  { apply: (text) => `bash <<< ${singleQuoted(text)}` },
  { apply: (text, depth) => `{ bash <<'END${depth}'\n${text}\nEND${depth}\n}` },
  { apply: (text) => `printf %s ${singleQuoted(text)} | bash`, hides: true },
  { apply: (text) => `script=${singleQuoted(text)}; eval "$script"`, hides: true },
];

function before(words: string): Disguise<Argv> {
  return { apply: (argv) => [...words.split(" "), ...argv] };
}
