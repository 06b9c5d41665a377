export const MAX_TEXT_LENGTH: number = 4096;
export const MAX_WORDS: number = 64;

/** `"git push"` or `"*"` as a program would load, match nothing, and leave a deny without effect. */
export function isProgramName(name: string): boolean {
  return !/^$|^~|[*?]|\/$|^[^/]*\s|\s[^/]*$/.test(name);
}
