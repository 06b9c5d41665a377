// Turns test files into functions that evaluate them, and the sources under them, afresh.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { compileFunction } from "node:vm";
import fc from "fast-check";
import { rolldown } from "rolldown";
import { expect } from "vitest";

/** These start processes, open a gate, read the build, or take seconds. */
const SKIPPED_FILES = /(differential|cases|diagram|paths|properties)\.test\.ts$/;
const SKIPPED_TESTS = /judged up to the limits|hundred thousand|admit 1 MiB|10,000 rules/;
const PROPERTY_RUNS = 15;

const briefly = (property, options) =>
  fc.assert(property, { ...options, numRuns: PROPERTY_RUNS, endOnFailure: true });

export async function loadSuite(folder) {
  const files = readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith(".test.ts") && !SKIPPED_FILES.test(name))
    .map((name) => join(folder, name))
    .sort();
  const suite = new Map();
  for (const file of files) suite.set(file, await loaderOf(await bundleOf(file)));
  return suite;
}

/** It is kept in Stryker's copy of the project, for the runner that follows one that hung. */
async function bundleOf(file) {
  const kept = `${file}.cjs`;
  if (existsSync(kept)) return readFileSync(kept, "utf8");
  const bundle = await rolldown({
    input: `./${file}`,
    platform: "node",
    external: /^[^./]/,
    resolve: { extensionAlias: { ".js": [".ts", ".js"] } },
    plugins: [
      { transform: (code, id) => code.replaceAll("import.meta.url", JSON.stringify(pathToFileURL(id))) },
    ],
  });
  const [{ code }] = (await bundle.generate({ format: "cjs" })).output;
  writeFileSync(kept, code);
  return code;
}

async function loaderOf(code) {
  const libraries = { "fast-check": { ...fc, assert: briefly } };
  for (const [, name] of code.matchAll(/\brequire\("([^"]+)"\)/g)) {
    libraries[name] ??= asOneObject(await import(name));
  }
  const evaluate = compileFunction(code, ["require", "exports", "module"]);
  return () => {
    const tests = [];
    const test = withEach((name, run) => SKIPPED_TESTS.test(name) || tests.push({ name, run }));
    const vitest = { expect, test, describe: withEach((_, body) => body()) };
    evaluate((name) => (name === "vitest" ? vitest : libraries[name]), {}, {});
    return tests;
  };
}

/** A bundle takes a library's default export and its named ones from one object. */
function asOneObject({ default: main, ...named }) {
  return typeof main === "function" ? main : { ...main, ...named };
}

function withEach(declare) {
  const each = (rows) => (name, body) => {
    for (const row of rows) declare(name, () => (rows.every(Array.isArray) ? body(...row) : body(row)));
  };
  return Object.assign(declare, { each });
}
