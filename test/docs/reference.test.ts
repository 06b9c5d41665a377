import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { parsePolicyText } from "../../src/policy/parse.js";
import { loadClaims } from "../../src/testing/claims/load.js";
import { scratch } from "../support/index.js";
import { blocks, blocksIn, filesIn, pages, proseOf, read, root } from "./pages.js";

const captures = (text, pattern) => [...text.matchAll(pattern)].map(([, first]) => first);
const sorted = (items) => [...new Set(items)].sort();

const linksOf = (page) =>
  captures(proseOf(page), /\]\((?!https:)([^)]+)\)/g).map((link) => {
    const [path, anchor] = link.split("#");
    return { link, target: path === "" ? page : join(dirname(page), path), anchor };
  });

const anchorsOf = (page) =>
  captures(proseOf(page), /^#+ (.+)/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

/** Each subcommand, such as "audit log", with its long flags. */
const flagsOf = new Map(
  read("test/surface/flags.txt")
    .split("\n\n")
    .map((usage) => [/^Usage: sallyport ?(.*?) \[options/.exec(usage)[1], captures(usage, / (--[a-z-]+)/g)]),
);

test("every link leads to a file, and to a heading in it", () => {
  const isBroken = ({ target, anchor }) =>
    !existsSync(join(root, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  const broken = pages.flatMap((page) =>
    linksOf(page)
      .filter(isBroken)
      .map(({ link }) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test("the README links to every page", () => {
  const linked = ["README.md", ...linksOf("README.md").map(({ target }) => target)];
  expect(pages.filter((page) => !linked.includes(page))).toEqual([]);
});

test("no example escapes these tests under another language's name", () => {
  const known = ["", "sh", "console", "ts", "toml", "json", "ini", "mermaid"];
  // test/python/test_manual.py runs the Python of its page. Any other must say why it is not run.
  const others = blocks.filter(
    ({ page, language, notRun }) => language !== "python" || (page !== "docs/python.md" && !notRun),
  );
  expect(others.filter(({ language }) => !known.includes(language))).toEqual([]);
});

test.each(blocksIn("toml"))("the TOML at $page:$line loads", ({ text }) => {
  const {
    rules,
    fileRules = [],
    credentials = [],
  } = text.includes("[[claim]]")
    ? { rules: loadClaims(scratch().write("claims.toml", text)) }
    : parsePolicyText(text, "sallyport.toml");
  expect([...rules, ...fileRules, ...credentials]).toHaveLength(text.split(/^\[\[/m).length - 1);
});

test.each(blocksIn("json"))("the JSON at $page:$line parses", ({ text }) => {
  expect(JSON.parse(text)).toBeTypeOf("object");
});

test("docs/codes.md lists every code, and no other", () => {
  const source = filesIn("src", ".ts").map(read).join("\n");
  const unions = captures(source, /^export type (?:Refusal|Failure|Error)Code =([^;]+);/gm);
  expect(unions).toHaveLength(3);
  // Notices have no union. "custom" is zod's.
  const literals = captures(source, /\bcode: "([a-z-]+)"/g).filter((code) => code !== "custom");
  const page = read("docs/codes.md");
  const listed = captures(captures(page, /^\| (`.+?) \|/gm).join(), /`(.+?)`/g);
  expect(sorted(listed)).toEqual(sorted([...captures(unions.join(), /"(.+?)"/g), ...literals]));
});

test("every subcommand is in docs/cli.md, and every flag in the manual", () => {
  const [cli, manual] = [read("docs/cli.md"), pages.map(read).join()];
  const words = [...flagsOf.keys()].flatMap((name) => name.split(" "));
  expect(words.filter((word) => !cli.includes(word))).toEqual([]);
  const mentioned = captures(manual, /(--[a-z-]+)/g);
  expect([...flagsOf.values()].flat().filter((flag) => !mentioned.includes(flag))).toEqual([]);
});

test("shell examples, run or not, use only real subcommands and flags", () => {
  const calls = blocksIn("sh").flatMap(({ text }) => captures(text, /(?:^|sudo |\()sallyport ([^#|)\n]+)/gm));
  const wrong = calls.filter((call) => {
    const words = call.split(" -- ")[0].split(" ");
    const flags = flagsOf.get(words.slice(0, 2).join(" ")) ?? flagsOf.get(words[0]);
    return !flags || words.some((word) => word.startsWith("--") && !flags.includes(word));
  });
  expect(calls).not.toEqual([]);
  expect(wrong).toEqual([]);
});

test("the scripts that contributors are told to run exist", () => {
  const { scripts } = JSON.parse(read("package.json"));
  const forContributors = pages.filter((page) => /^[A-Z]|design|benchmarks|install/.test(page));
  const named = captures(forContributors.map(read).join(), /npm run (?:-s )?([a-z:-]+)/g);
  expect(named.filter((name) => !(name in scripts))).toEqual([]);
});
