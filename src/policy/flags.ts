/** Whether some program could read these words as holding `flag`. `--` ends nothing: it may be a value. */
export function couldAppear(flag: string, words: readonly string[]): boolean {
  const name = flag.replace(/^--?/, "");
  const options = words.filter((word) => word.startsWith("-")).map((word) => word.split("=", 1)[0] ?? "");
  if (options.some((option) => option === `-${name}` || abbreviates(option, name))) return true;
  // "-rf" in a rule also means "-r -f". A longer name, such as find's "-delete", is a word.
  if (flag.startsWith("--") || name.length > 3) return false;
  const clusters = options.filter((option) => !option.startsWith("--"));
  return [...name].every((letter) => clusters.some((cluster) => cluster.includes(letter)));
}

/**
 * Whether `flag` stands there as written, is no operand or other option's value, and is not taken back.
 * The rule's own flags (`switches`) are taken to have no value.
 */
export function surelyAppears(flag: string, words: readonly string[], switches: readonly string[]): boolean {
  const end = words.indexOf("--");
  const name = flag.replace(/^--?/, "");
  const mayTakeValue = (word = ""): boolean => /^-[^=]+$/.test(word) && !switches.includes(word);
  const takesBack = (word: string): boolean =>
    word.startsWith(`${flag}=`) ||
    // Which long name a short flag stands for is not known: `--no-dry-run` takes back `-n`.
    (word.startsWith("--no-") && (!flag.startsWith("--") || `no-${name}`.startsWith(word.slice(2))));
  return (
    words.some((word, at) => word === flag && (end === -1 || at < end) && !mayTakeValue(words[at - 1])) &&
    !words.some(takesBack)
  );
}

function abbreviates(option: string, name: string): boolean {
  return option.length > 2 && `--${name}`.startsWith(option);
}
