import type { z } from "zod";
import { hasWildcard, isProgramName } from "./bounds.js";
import { expected, matching, text } from "./fields.js";
import { GLOB_FORM, isSupportedGlob } from "./glob.js";

export const flagName: z.ZodType<string> = matching(
  text("a flag"),
  /^--?[^-=\s][^=\s]*$/,
  'one flag such as "-f" or "--force", with no value',
);
export const glob: z.ZodType<string> = text("a glob").refine(isSupportedGlob, expected(GLOB_FORM));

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
