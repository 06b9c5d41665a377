// npm run mutate -- [--survivors] [FILE...]: see docs/design/mutation.md.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { Stryker } from "@stryker-mutator/core";

const LAYERS = ["machine", "policy"];
const { values, positionals } = parseArgs({
  options: { survivors: { type: "boolean" } },
  allowPositionals: true,
});

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const known = LAYERS.flatMap(sourcesOf);
const stranger = positionals.find((path) => !known.some((file) => file.startsWith(path)));
if (stranger) throw new Error(`Expected a path in src/machine or src/policy, got ${stranger}.`);
const files = known.filter((file) => positionals.length === 0 || positionals.some((p) => file.startsWith(p)));

for (const layer of LAYERS) await mutate(layer);
const all = files.flatMap(resultsOf);
const survivors = all.filter(survived);
for (const { file, location, original, replacement } of survivors) {
  console.log(`${file}:${location.start.line}  ${brief(original)}  =>  ${brief(replacement)}`);
}
console.log(`${all.length} mutants in ${files.length} files, ${survivors.length} survived`);

async function mutate(layer) {
  const chosen = files.filter((file) => file.startsWith(`src/${layer}/`));
  const settled = (file) => values.survivors && stored(file)?.source === readFileSync(file, "utf8");
  const targets = chosen.flatMap((file) =>
    settled(file) ? resultsOf(file).filter(survived).map(rangeOf) : file,
  );
  if (targets.length === 0) return;
  const sources = chosen.map((file) => [file, readFileSync(file, "utf8"), settled(file)]);
  process.env.MUTATION_TESTS = `test/${layer}`;
  const results = await new Stryker({
    mutate: targets,
    plugins: [fileURLToPath(new URL("plugin.js", import.meta.url))],
    testRunner: "in-process",
    ignorers: ["messages"],
    coverageAnalysis: "perTest",
    concurrency: 1,
    timeoutMS: 10_000,
    reporters: ["progress-append-only"],
    ignorePatterns: ["/bench", "/dist", "/mutation"],
    tempDirName: "mutation/results/sandbox",
    disableTypeChecks: false,
    warnings: { slow: false },
    // Stryker would read the real one through TypeScript's JavaScript API, which version 7 lacks.
    tsconfigFile: "none",
  }).runMutationTest();
  for (const [file, source, isPartial] of sources) {
    const fresh = results
      .filter(({ fileName, status }) => fileName.endsWith(file) && status !== "Ignored")
      .map(({ location, replacement, status }) => {
        return { file, location, original: textAt(source, location), replacement, status };
      });
    const mutants = new Map(
      [...(isPartial ? resultsOf(file) : []), ...fresh].map((one) => [keyOf(one), one]),
    );
    mkdirSync(dirname(reportOf(file)), { recursive: true });
    writeFileSync(reportOf(file), JSON.stringify({ source, mutants: [...mutants.values()] }));
  }
}

function sourcesOf(layer) {
  return readdirSync(`src/${layer}`, { recursive: true })
    .filter((name) => name.endsWith(".ts"))
    .map((name) => `src/${layer}/${name}`);
}

function reportOf(file) {
  return `mutation/results/${file}.json`;
}

function stored(file) {
  return existsSync(reportOf(file)) ? JSON.parse(readFileSync(reportOf(file), "utf8")) : undefined;
}

function resultsOf(file) {
  return stored(file)?.mutants ?? [];
}

/** A mutant that hangs or crashes the tests is noticed too. */
function survived({ status }) {
  return status === "Survived" || status === "NoCoverage";
}

function keyOf(mutant) {
  return `${rangeOf(mutant)} ${mutant.replacement}`;
}

/** A result counts columns from 1, and a range from 0. */
function rangeOf({ file, location: { start, end } }) {
  return `${file}:${start.line}:${start.column - 1}-${end.line}:${end.column - 1}`;
}

function textAt(source, { start, end }) {
  const lines = source.split("\n").slice(start.line - 1, end.line);
  lines.push(lines.pop().slice(0, end.column - 1));
  return lines.join("\n").slice(start.column - 1);
}

function brief(code) {
  return code.replace(/\s+/g, " ").slice(0, 90);
}
