/** `CreateProcessW` counts the final NUL, and cmd takes a quarter as much. */
const MAX_CHARACTERS = { program: 32_766, batch: 8191 } as const;

/** The line that the C runtime, and `CommandLineToArgvW`, split back into these words. */
export function commandLineOf([program = "", ...args]: readonly string[]): string {
  // The first word is read without escapes, and no path holds a quote.
  return within(
    MAX_CHARACTERS.program,
    [`"${program}"`, ...args.map((word) => (/^[^\s"]+$/.test(word) ? word : quoted(word)))].join(" "),
  );
}

/** Quotes make cmd's operators plain text. The machine has refused the characters that they do not. */
export function batchLineOf(cmd: string, script: string, args: readonly string[]): string {
  const words = args.map((word) => (/^[\w./:@+-]+$/.test(word) ? word : quoted(word)));
  return within(
    MAX_CHARACTERS.batch,
    `"${cmd}" /d /e:on /v:off /s /c "${[`"${script}"`, ...words].join(" ")}"`,
  );
}

/** Names have no letter case there, so of two spellings the later one stands. Windows wants them sorted. */
export function environmentBlockOf(environment: Readonly<Record<string, string>>): Buffer {
  const byName = new Map(
    Object.entries(environment).map(([name, value]) => [name.toUpperCase(), `${name}=${value}\0`]),
  );
  const sorted = [...byName]
    .sort(([left], [right]) => (left < right ? -1 : 1))
    .map(([, variable]) => variable);
  return Buffer.from(`${sorted.join("") || "\0"}\0`, "utf16le");
}

/** Backslashes are doubled only before a quote, the closing one included. */
function quoted(word: string): string {
  const escaped = word.replace(/\\+|"/g, (run: string, at: number) => {
    if (run === '"') return '\\"';
    return (word[at + run.length] ?? '"') === '"' ? run + run : run;
  });
  return `"${escaped}"`;
}

function within(limit: number, line: string): string {
  if (line.length > limit)
    throw new Error(`its command line has ${line.length} characters, and Windows takes ${limit}`);
  return line;
}
