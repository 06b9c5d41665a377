// Fails when an import in src (or the folder given) runs against the layers. Type-only imports count too.
import { readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, join } from "node:path";
import { parseSync, Visitor } from "oxc-parser";

/** What each layer may import besides itself and `shared`, the files directly in src other than the index. */
const CORE = ["policy", "machine", "linux", "store"];
const GATE = [...CORE, "spawn", "view", "runtime", "doctor", "gate"];
const LAYERS = new Map([
  ["shared", []],
  ["policy", []],
  ["machine", ["policy"]],
  ["linux", ["spawn"]],
  ["store", ["policy", "machine", "linux"]],
  ["spawn", ["policy", "machine", "linux"]],
  ["view", [...CORE, "spawn"]],
  ["runtime", [...CORE, "spawn", "view"]],
  ["doctor", [...CORE, "spawn", "view", "runtime"]],
  ["gate", GATE],
  ["operator", ["policy", "store"]],
  ["broker", [...CORE, "spawn", "view"]],
  ["audit", GATE],
  ["adapters", ["policy", "machine", "store", "runtime", "gate"]],
  ["index", [...GATE, "operator"]],
  ["testing", [...GATE, "operator", "index"]],
  ["cli", [...GATE, "operator", "broker", "audit", "adapters", "index", "testing"]],
]);
const PURE_LAYERS = new Set(["policy", "machine"]);
const PURE_BUILTINS = /^(node:)?(assert|buffer|crypto|path|url|util)(\/|$)/;
const IO_PACKAGES = /^(koffi|better-sqlite3)(\/|$)/;
/** It must start processes where our Linux calls do not exist. */
const PORTABLE_BACKEND = "spawn/container/";
const LOADERS = new Set(["require", "getBuiltinModule"]);

const root = process.argv[2] ?? "src";
const files = readdirSync(root, { recursive: true }).filter((file) => /\.[cm]?[jt]s$/.test(file));
const imports = new Map(files.sort().map((file) => [file, importsOf(file)]));
const faults = files.flatMap((file) => faultsOf(file).map((fault) => `${file}: ${fault}`));

for (const fault of faults) console.error(fault);
console.log(`Checked the imports of ${files.length} files.`);
process.exitCode = faults.length === 0 ? 0 : 1;

function faultsOf(file) {
  const layer = layerOf(file);
  if (!LAYERS.has(layer)) return [`${layer} is not a layer in scripts/check-imports.js`];
  return imports.get(file).flatMap((specifier) => {
    if (typeof specifier !== "string") return "a computed import cannot be checked";
    if (/^(node:)?child_process$/.test(specifier) && !file.startsWith(PORTABLE_BACKEND))
      return "only a backend starts processes, never child_process";
    if (/^(sallyport(\/|$)|[/#]|file:)/.test(specifier)) return `${specifier} must be a relative import`;
    if (PURE_LAYERS.has(layer) && doesIo(file, specifier))
      return `${layer} does no I/O, but ${specifier} does`;
    if (!specifier.startsWith(".")) return [];
    const target = layerOf(resolve(file, specifier));
    return [layer, "shared", ...LAYERS.get(layer)].includes(target)
      ? []
      : `${layer} may not import ${target}`;
  });
}

function layerOf(file) {
  if (file === "index.ts") return "index";
  if (file === "../package.json" || !file.includes("/")) return "shared";
  return file.startsWith("spawn/linux/") ? "linux" : file.split("/")[0];
}

function resolve(file, specifier) {
  return join(dirname(file), specifier).replace(/\.js$/, ".ts");
}

/** Follows shared files, which could otherwise carry I/O into a pure layer. */
function doesIo(file, specifier, seen = new Set()) {
  if (typeof specifier !== "string") return true;
  if (isBuiltin(specifier)) return !PURE_BUILTINS.test(specifier);
  if (!specifier.startsWith(".")) return IO_PACKAGES.test(specifier);
  const target = resolve(file, specifier);
  if (layerOf(target) !== "shared" || seen.has(target)) return false;
  seen.add(target);
  return (imports.get(target) ?? []).some((next) => doesIo(target, next, seen));
}

/** Every module that the file names; `undefined` for one whose name is computed. */
function importsOf(file) {
  const { program, errors } = parseSync(file, readFileSync(join(root, file), "utf8"));
  if (errors.length > 0) throw new Error(`${file}: ${errors[0].message}`);
  const specifiers = [];
  const addSource = ({ source }) => source && specifiers.push(source.value);
  new Visitor({
    ImportDeclaration: addSource,
    ImportExpression: addSource,
    ExportAllDeclaration: addSource,
    ExportNamedDeclaration: addSource,
    TSImportType: addSource,
    TSExternalModuleReference: ({ expression }) => specifiers.push(expression.value),
    CallExpression: ({ callee, arguments: [first] }) => {
      const loads =
        LOADERS.has(callee.name ?? callee.property?.name) || callee.callee?.name === "createRequire";
      if (loads) specifiers.push(first?.value);
    },
  }).visit(program);
  return specifiers;
}
