import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export interface Block {
  readonly page: string;
  readonly line: number;
  readonly language: string;
  readonly text: string;
  /** Why no test can run it. */
  readonly notRun: string | undefined;
}

export const root = fileURLToPath(new URL("../..", import.meta.url));
export const read = (path: string): string => readFileSync(join(root, path), "utf8");

export const filesIn = (folder: string, ending: string): string[] =>
  readdirSync(join(root, folder), { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(ending))
    .map((name) => join(folder, name))
    .sort();

export const pages = ["README.md", "SECURITY.md", "CONTRIBUTING.md", ...filesIn("docs", ".md")];

const FENCED = /^(?: *<!-- not run: (.+) -->\n)?( *)```(\w*)\n([\s\S]*?)^\2```$/gm;

/** Pages on which no shell example can run, and why. */
const NOT_RUN: readonly [RegExp, string][] = [
  [/^docs\/(benchmarks|design\/)/, "long runs in a checkout"],
  [/^docs\/containers/, "it needs an engine and an image"],
  [/^docs\/windows/, "it needs Windows"],
];

export const blocks: readonly Block[] = pages.flatMap((page) => {
  const source = read(page);
  return [...source.matchAll(FENCED)].map(({ 1: reason, 2: indent, 3: language, 4: body, index }) => ({
    page,
    line: source.slice(0, index).split("\n").length,
    language,
    text: body.replace(new RegExp(`^${indent}`, "gm"), ""),
    notRun: reason ?? NOT_RUN.find(([pattern]) => pattern.test(page))?.[1],
  }));
});

export const blocksIn = (language: string): Block[] => blocks.filter((block) => block.language === language);
export const proseOf = (page: string): string => read(page).replace(FENCED, "");
