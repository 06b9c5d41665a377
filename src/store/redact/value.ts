import { INERT, matchFrom, QUOTE, type Span, tailOf } from "./span.js";

const VALUE = new RegExp(`${QUOTE}?(${INERT}+)`, "y");
const BLANK = /[\s\0]/;

/** Another flag, a comment or a redirection: the flag before it had no value. */
const NO_VALUE = /[-#]|\d{1,9}[<>]/y;

/** An assignment or a redirection, after which the next word is the program: `X=--token rm -rf .` */
const COMMAND_PREFIX =
  /(?<=(?:(?:^|[\s\0;|&(`'"])\w{1,64}=|[<>][ \t]{0,8})(?:[^\s\0'"\\]|\\.|'[^\s']{0,64}'|"[^\s"]{0,64}"){1,128}[ \t]{1,64})/y;

/** The value that a label ending at `position` gives: past an opening quote, up to anything a shell acts on. */
export function valueAt(text: string, position: number): Span | undefined {
  const startsWord = BLANK.test(text.charAt(position - 1));
  if (startsWord && (matchFrom(NO_VALUE, text, position) || matchFrom(COMMAND_PREFIX, text, position))) {
    return undefined;
  }
  const match = matchFrom(VALUE, text, position);
  return match ? tailOf(match, match[1]) : undefined;
}

/** The value after each match of `label`, a global pattern, that `accepts` takes. */
export function valuesAfter(
  label: RegExp,
  text: string,
  accepts: (name: string) => boolean = (): boolean => true,
): Span[] {
  const values: Span[] = [];
  let match = matchFrom(label, text, 0);
  while (match) {
    const labelEnd = label.lastIndex;
    const value = accepts(match[1] ?? "") ? valueAt(text, labelEnd) : undefined;
    if (value) values.push(value);
    // Going on after the value keeps `token=token=token=...` linear.
    match = matchFrom(label, text, value?.end ?? labelEnd);
  }
  return values;
}
