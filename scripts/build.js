// Compiles src into dist, bundles every program into dist/bundle, and gathers the library in chunks.
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { parseSync } from "oxc-parser";
import { build } from "rolldown";
import { bundleLibrary } from "./build-library.js";
import { licenceNotices } from "./build-licences.js";

const ROOT = dirname(dirname(fileURLToPath(import.meta.url)));
const DIST = join(ROOT, "dist");
const BUNDLE = join(DIST, "bundle");
const manifest = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
const PACKAGES = Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies });
/** Native modules find their binaries by their own place, a peer is the user's copy, and some of pg's parts have no licence file. */
const EXTERNAL = ["better-sqlite3", "koffi", "pg", ...Object.keys(manifest.peerDependencies ?? {})];
/** Each with all that it imports, less what an earlier one took. Forty small chunks would load more slowly. */
const CLI_CHUNKS = [
  { name: "start", tags: ["$initial"] },
  {
    name: "gate",
    test: isOneOf(
      "index.js",
      ...["held", "interruption", "streams", "with-gate"].map((name) => `cli/${name}.js`),
    ),
  },
  { name: "run", test: isOneOf("cli/commands/run.js") },
].map((group, place, all) => ({ ...group, priority: all.length - place }));
/** The programs that run in a worker thread. */
const THREADS = [join("spawn", "landlock", "supervisor", "main.js")];
/** Below this, the loader costs more than it saves. */
const WORTH_CACHING_BYTES = 30_000;

rmSync(DIST, { recursive: true, force: true });
compile();
const modules = readdirSync(DIST, { recursive: true }).filter((file) => file.endsWith(".js"));
const programs = modules.filter((file) => file.endsWith("main.js"));
const [library, ...bundled] = await Promise.all([
  bundleLibrary(DIST, modules, PACKAGES),
  ...programs.map(bundle),
]);
mkdirSync(join(DIST, "chunks"));
for (const { fileName, code } of library) writeFileSync(join(DIST, fileName), code);
const sources = [library, ...bundled].flat().flatMap(({ moduleIds = [] }) => moduleIds);
// CommonJS, because Node's loader of ES modules is itself slow to start.
writeFileSync(join(BUNDLE, "package.json"), '{ "type": "commonjs" }\n');
writeFileSync(
  join(BUNDLE, "LICENSES.txt"),
  licenceNotices(sources.filter((id) => !id.startsWith(DIST + sep))),
);
copyFileSync(join(ROOT, "scripts/build-loader.cjs"), join(BUNDLE, "loader.js"));

function isOneOf(...files) {
  return (id) => files.some((file) => id === join(DIST, file));
}

function compile() {
  try {
    execFileSync(process.execPath, [join(ROOT, "node_modules/typescript/bin/tsc"), "-p", ROOT], {
      stdio: "inherit",
    });
  } catch (error) {
    if (typeof error.status !== "number") throw error;
    process.exit(error.status);
  }
}

/** Each `import()` becomes a file of its own, read only when it is reached. */
async function bundle(program) {
  const name = basename(program, ".js");
  const { output } = await build({
    input: join(DIST, program),
    cwd: ROOT,
    platform: "node",
    checks: { bundlerTimings: false, ineffectiveDynamicImport: false },
    external: (id) => EXTERNAL.some((external) => id === external || id.startsWith(`${external}/`)),
    // jsonc-parser's `main` hides its imports from a bundler.
    resolve: { mainFields: ["module", "main"] },
    plugins: [{ name: "as-commonjs", transform: (code, id) => asCommonJs(code, id, program) }],
    // Otherwise a package that is not installed would be left to fail at run time.
    onLog: (level, log, report) => report(log.code === "UNRESOLVED_IMPORT" ? "error" : level, log),
    output: {
      format: "cjs",
      strict: true,
      // Node reads such a file several times faster, and V8 holds it in half the memory.
      charset: "ascii",
      codeSplitting: program === "cli/main.js" ? { groups: CLI_CHUNKS } : true,
      dynamicImportInCjs: false,
      dir: join(BUNDLE, dirname(program)),
      entryFileNames: `${name}.entry.js`,
      chunkFileNames: `${name}.[name].js`,
      // The names of functions and classes stay, for stack traces.
      minify: { mangle: { keepNames: { function: true, class: true } }, compress: false },
      comments: { legal: true, annotation: false, jsdoc: false },
    },
  });
  writeFileSync(join(BUNDLE, program), starterOf(program, output), { mode: 0o755 });
  return output;
}

function starterOf(program, chunks) {
  const [{ fileName }] = chunks;
  const loader = relative(join(BUNDLE, dirname(program)), join(BUNDLE, "loader.js")).replaceAll(sep, "/");
  const start =
    chunks.reduce((bytes, { code }) => bytes + code.length, 0) < WORTH_CACHING_BYTES
      ? `require("./${fileName}");`
      : `require("./${loader}")(__dirname + "/${fileName}");`;
  return `#!/usr/bin/env node\n${start}\n`;
}

function asCommonJs(code, file, program) {
  if (!file.startsWith(DIST + sep)) return null;
  // A file keeps its own address, so that paths made from it are the same in a bundle.
  const path = JSON.stringify(`/${relative(join(BUNDLE, dirname(program)), file)}`);
  const placed = code
    .replace(/^(#!.*)?/, 'import { pathToFileURL as __fileUrlOf } from "node:url";')
    .replaceAll("import.meta.url", `__fileUrlOf(__dirname + ${path}).href`)
    // The same answers, without loading a dozen of Node's own modules for them.
    .replaceAll("performance.now()", "(globalThis.process.uptime() * 1000)")
    .replace(
      'import { isMainThread } from "node:worker_threads";',
      `const isMainThread = ${!THREADS.includes(program)};`,
    );
  return file === join(DIST, program) ? withoutTopLevelAwait(placed, file) : placed;
}

/**
 * As in an ES module, a program that is left waiting for nothing exits 13, and never passes for a success.
 * One that has finished, with no I/O pending, does not wait for Node to take its heap apart.
 */
function withoutTopLevelAwait(code, file) {
  const { body } = parseSync(file, code).program;
  const start = body.findLast(({ type }) => type === "ImportDeclaration")?.end ?? body[0].start;
  return `${code.slice(0, start)}
const exitUnsettled = () => { process.exitCode ??= 13; };
process.once("beforeExit", exitUnsettled);
(async () => {${code.slice(start)}
})().then(() => process.off("beforeExit", exitUnsettled).once("beforeExit", () => process.exit()));`;
}
