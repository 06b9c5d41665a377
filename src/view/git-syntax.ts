/** `key` is `section.name` or `section.subsection.name`. Only the subsection keeps its case. */
export type GitEntry = readonly [key: string, value: string];

const SECTION: RegExp = /\[([\w.-]+)(?:[ \t]+"((?:[^"\\\n]|\\.)*)")?\]/y;
const ASSIGNMENT: RegExp = /([a-z][a-z\d-]*)[ \t]*=((?:[^"\\\n#;]|\\.|"(?:[^"\\\n]|\\.)*")*)/isy;
const SKIPPED: RegExp = /\s+|[^\n]+/y;
const ESCAPES: Readonly<Record<string, string>> = { n: "\n", t: "\t", b: "\b", "\n": "" };

/** The assignments in a git configuration file. Lines that cannot be read are passed over. */
export function parseGitConfig(source: string): GitEntry[] {
  const text = source.replaceAll("\r\n", "\n");
  const entries: GitEntry[] = [];
  let section = "";
  let position = 0;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = position;
    const match = pattern.exec(text);
    if (match !== null) position = pattern.lastIndex;
    return match;
  };
  while (position < text.length) {
    const [, name, subsection] = take(SECTION) ?? [];
    if (name !== undefined) {
      section =
        name.toLowerCase() + (subsection === undefined ? "" : `.${subsection.replace(/\\(.)/g, "$1")}`);
      continue;
    }
    const [, key, value = ""] = take(ASSIGNMENT) ?? take(SKIPPED) ?? [];
    if (key !== undefined) entries.push([`${section}.${key.toLowerCase()}`, unquote(value.trim())]);
  }
  return entries;
}

export function formatGitEntry([key, value]: GitEntry): string {
  const [first, last] = [key.indexOf("."), key.lastIndexOf(".")];
  const subsection = first === last ? "" : ` ${quoteGitValue(key.slice(first + 1, last))}`;
  return `[${key.slice(0, first)}${subsection}]\n\t${key.slice(last + 1)} = ${quoteGitValue(value)}`;
}

export function quoteGitValue(value: string): string {
  return `"${value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
}

/** An ignore pattern for exactly this path from the repository's top. A line break can only be a wildcard. */
export function gitPattern(relativePath: string): string {
  return `/${relativePath.replace(/[\\*?[ ]/g, "\\$&").replace(/[\r\n]/g, "?")}`;
}

function unquote(value: string): string {
  return value.replace(/\\(.)|"/gs, (_, escaped?: string) => (escaped ? (ESCAPES[escaped] ?? escaped) : ""));
}
