import { basename } from "node:path/posix";
import type { Rule } from "../../policy/types.js";

/** Stands for any second word. No word holds a NUL. */
const ANY: string = "\0";

/** Finds the rules that could match the same command as a given one, going by its first two words. */
export function neighbourhood(rules: readonly Rule[]): (rule: Rule) => Set<Rule> {
  const programs = new Map<string, Map<string, Rule[]>>();
  for (const rule of rules) {
    for (const name of namesOf(rule)) {
      const byWord = programs.get(name) ?? new Map<string, Rule[]>();
      programs.set(name, byWord);
      for (const word of subcommandsOf(rule)) {
        const sharing = byWord.get(word) ?? [];
        byWord.set(word, sharing);
        sharing.push(rule);
      }
    }
  }
  return (rule) => {
    const words = subcommandsOf(rule);
    const near = namesOf(rule).flatMap((name) => {
      const byWord = programs.get(name) ?? new Map<string, Rule[]>();
      return [...(words.includes(ANY) ? byWord.keys() : [...words, ANY])].flatMap(
        (word) => byWord.get(word) ?? [],
      );
    });
    return new Set(near);
  };
}

function namesOf({ command: [names = []] }: Rule): string[] {
  return names.map((name) => basename(name));
}

/** Any subcommand may follow an option. */
function subcommandsOf({ command: [, words = [ANY]] }: Rule): string[] {
  return words.map((word) => (word.startsWith("-") ? ANY : word));
}
