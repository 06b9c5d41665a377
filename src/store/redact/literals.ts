import type { Span } from "./span.js";

/** Values such as `1` or `true` would match all over an ordinary command. */
const SHORTEST_SECRET = 6;

/** `indexOf` can take quadratic time on a long needle, so it gets only the head of one. */
const LONGEST_NEEDLE = 64;

/** Every place where one of the secrets stands, or a long beginning of one. */
export function findLiterals(text: string, secrets: readonly string[]): Span[] {
  const spans: Span[] = [];
  for (const secret of secrets) {
    if (secret.length < SHORTEST_SECRET) continue;
    const head = secret.slice(0, LONGEST_NEEDLE);
    let start = text.indexOf(head);
    while (start >= 0) {
      let length = head.length;
      while (length < secret.length && text[start + length] === secret[length]) length++;
      // There a `#` starts a comment, and hiding it would make the rest of the line look like commands.
      const couldComment = head.startsWith("#") && /^[\s;|&(]?$/.test(text.charAt(start - 1));
      spans.push({ start: start + Number(couldComment), end: start + length });
      start = text.indexOf(head, start + length);
    }
  }
  return spans;
}
