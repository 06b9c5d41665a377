import { endOf, GAP, INERT, matchFrom, QUOTE, type Span, WORD_BREAK } from "./span.js";
import { valuesAfter } from "./value.js";

/** Short options mean a password only to some programs: compare `mysql -pX` with `mkdir -pv`. */
const OPTIONS: readonly (readonly [program: RegExp, option: RegExp])[] = [
  [
    program("curl"),
    option(`(?:-[a-zA-Z]{0,8}[uU]${GAP}?|--(?:proxy-)?user(?:=|${GAP}))${QUOTE}?(?:(?!:)[^\\s\\0]){0,256}:`),
  ],
  [program("curl"), option(`(?:-b|--cookie)${GAP}${QUOTE}?(?:(?!=)${INERT}){1,256}=`)],
  [program("mysql(?:dump|admin|import)?|mariadb(?:-dump|-admin)?"), option("-p")],
  [program(`sshpass(?=${GAP}-p)`), new RegExp(`^${GAP}-p${GAP}?`, "g")],
  [program(`(?:docker|podman|registry|az)${GAP}login|mongo(?:sh|dump|restore)?`), option(`-p${GAP}`)],
  [program("redis-cli"), option(`-a${GAP}`)],
];

/** Roughly the rest of a simple command. A mistake here can miss a secret, but never hides an operator. */
const ARGUMENTS = /(?:[^;|&\n'"\\]+|\\.|'[^']*'|"[^"]*"){0,4096}/sy;

/** Passwords given to well-known programs through options whose names do not say so. */
export function findProgramOptions(text: string): Span[] {
  const values: Span[] = [];
  for (const [name, label] of OPTIONS) {
    let match = matchFrom(name, text, 0);
    while (match) {
      const offset = endOf(match);
      const words = argumentsAt(text, offset);
      for (const { start, end } of valuesAfter(label, words))
        values.push({ start: offset + start, end: offset + end });
      match = matchFrom(name, text, offset + words.length);
    }
  }
  return values;
}

function argumentsAt(text: string, position: number): string {
  // In an argv, a semicolon is only a character of some word.
  if (text[position] === WORD_BREAK) return text.slice(position);
  return matchFrom(ARGUMENTS, text, position)?.[0] ?? "";
}

function program(pattern: string): RegExp {
  return new RegExp(String.raw`\b(?:${pattern})(?=[ \t\0])`, "g");
}

function option(pattern: string): RegExp {
  return new RegExp(String.raw`(?<=[\s\0]['"]?)${pattern}`, "g");
}
