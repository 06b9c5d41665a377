import type { z } from "zod";
import { hasWildcard, isProgramName } from "./bounds.js";
import { expected } from "./fields.js";

/** Refuses the words of a rule or a claim that look like patterns, since they would match only themselves. */
export function checkCommandWords([names = [], ...later]: string[][], context: z.RefinementCtx): void {
  const refuse = (at: number, input: string, what: string): void =>
    context.addIssue({ code: "custom", path: [at], message: expected(what).error({ input }) });
  for (const name of names.filter((name) => !isProgramName(name)))
    refuse(0, name, "one program's name or path, with no arguments, wildcard or ~");
  for (const [at, words] of later.entries()) {
    for (const word of words.filter(hasWildcard))
      refuse(at + 1, word, 'a word without "*" (any words may follow a prefix, and globs go in args)');
  }
}
