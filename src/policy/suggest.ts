import { printable } from "../printable.js";
import { hasWildcard, isProgramName, MAX_TEXT_LENGTH, MAX_WORDS } from "./bounds.js";
import type { Part, Target, Verdict } from "./types.js";

/** Narrow allow rules for the parts that took the default. Null if some part is beyond any new rule. */
export function suggestRules(verdict: Verdict, target: Target): string | null {
  const open = verdict.parts.filter((part) => part.decision !== "allow");
  if (verdict.isBeyondAllow || open.length === 0 || !open.every(couldBeAllowed)) return null;
  return [...new Set(open.map(({ words }) => ruleText(words, target)))].join("\n");
}

/** An allow rule for this prefix of argv, in TOML that is safe to print. */
export function ruleText(words: readonly string[], target: Target): string {
  const targetLine = target === "host" ? 'target = "host"\n' : "";
  return `[[rule]]\ndecision = "allow"\ncommand = [${words.map(quote).join(", ")}]\n${targetLine}`;
}

/** A relative path names a different file in each folder. */
function couldBeAllowed({ words }: Part): boolean {
  const [program = ""] = words;
  return (
    isProgramName(program) &&
    (program.startsWith("/") || !program.includes("/")) &&
    words.length <= MAX_WORDS &&
    words.every((word) => word.length <= MAX_TEXT_LENGTH && !hasWildcard(word) && !/[\0\p{Cs}]/u.test(word))
  );
}

function quote(word: string): string {
  return JSON.stringify(word).replace(/[^ -~]/gu, (character) =>
    printable(character) === character
      ? character
      : `\\U${character.codePointAt(0)?.toString(16).padStart(8, "0")}`,
  );
}
