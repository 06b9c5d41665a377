// Checks the imports in src (or the folder given): their direction, who may use an admission, and cycles.
// It also keeps the database's write lock inside the store.
import { readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, join } from "node:path";
import { parseSync, Visitor } from "oxc-parser";

const CORE = ["policy", "machine", "linux", "store"];
const GATE = [...CORE, "spawn", "view", "workspace", "runtime", "doctor", "gate"];
/**
 * What each layer may import, types included, besides itself and `shared`: the files directly in src other
 * than the index. A layer is a folder of src, except `linux`.
 */
const LAYERS = new Map([
  ["shared", []],
  ["policy", []],
  ["machine", ["policy"]],
  ["linux", ["policy", "machine"]],
  ["store", ["policy", "machine", "linux"]],
  ["spawn", ["policy", "machine", "linux"]],
  ["view", [...CORE, "spawn"]],
  ["workspace", [...CORE, "view"]],
  ["runtime", [...CORE, "spawn", "view", "workspace"]],
  ["doctor", [...CORE, "spawn", "view", "runtime"]],
  ["gate", GATE],
  ["operator", ["policy", "store"]],
  ["broker", [...CORE, "spawn", "view"]],
  ["audit", GATE],
  ["adapters", ["policy", "machine", "store", "runtime", "gate"]],
  ["index", [...GATE, "operator"]],
  ["testing", [...GATE, "operator", "index"]],
  // Without the operator's code, no route can write a policy.
  ["service", GATE],
  ["client", ["policy", "machine", "store", "runtime", "doctor", "gate", "service"]],
  ["cli", [...GATE, "operator", "broker", "audit", "adapters", "index", "testing", "service"]],
]);
/** The bindings to the kernel, and what a cover is. Lower layers need them, and must not reach the rest of spawn through them. */
const LINUX = /^spawn\/(linux\/|koffi\.ts$|covers\/types\.ts$)/;
const PURE_LAYERS = new Set(["policy", "machine"]);
const PURE_BUILTINS = /^(node:)?(assert|buffer|crypto|path|url|util)(\/|$)/;
const IO_PACKAGES = /^(koffi|better-sqlite3)(\/|$)/;
/** It must start processes where our Linux calls do not exist. */
const PORTABLE_BACKEND = "spawn/container/";
const CONCRETE_BACKEND = /^spawn\/(bubblewrap|container|landlock|host|windows|broker)\//;
const KNOWS_BACKENDS = /^(spawn|broker)\//;
const ADMISSION = "machine/admission.ts";
/** The only files, or folders, that may import each of these from it. */
const ADMISSION_USERS = new Map([
  ["mintAdmission", ["machine/chart.ts"]],
  ["redeemAdmission", ["spawn/registry.ts", "runtime/undo.ts", "testing/"]],
]);
/** Shell text nests, so the files that read it call each other. No other cycle is allowed. */
const SHELL_READER = ["builtins", "command", "script", "shells"].map((name) => `policy/shell/${name}.ts`);
const LOADERS = new Set(["require", "getBuiltinModule"]);

const root = process.argv[2] ?? "src";
const files = readdirSync(root, { recursive: true }).filter((file) => /\.[cm]?[jt]s$/.test(file));
const modules = new Map(files.sort().map((file) => [file, readModule(file)]));
const faults = [
  ...files.flatMap((file) => faultsOf(file).map((fault) => `${file}: ${fault}`)),
  ...cycles()
    .filter((cycle) => cycle.join() !== SHELL_READER.join())
    .map((cycle) => `an import cycle joins ${cycle.join(", ")}`),
];

for (const fault of faults) console.error(fault);
console.log(`Checked the imports of ${files.length} files.`);
process.exitCode = faults.length === 0 ? 0 : 1;

function faultsOf(file) {
  const layer = layerOf(file);
  if (!LAYERS.has(layer)) return [`${layer} is not a layer in scripts/check-imports.js`];
  const { imports, takesLock } = modules.get(file);
  return [
    ...imports.flatMap(({ specifier }) => directionFault(file, specifier) ?? []),
    ...imports.flatMap((imported) => admissionFaults(file, imported)),
    ...(takesLock && layer !== "store"
      ? ["only the store takes the write lock, in a named transaction"]
      : []),
  ];
}

function directionFault(file, specifier) {
  const layer = layerOf(file);
  if (typeof specifier !== "string") return "a computed import cannot be checked";
  if (/^(node:)?child_process$/.test(specifier) && !file.startsWith(PORTABLE_BACKEND))
    return "only a backend starts processes, never child_process";
  if (/^(sallyport(\/|$)|[/#]|file:)/.test(specifier)) return `${specifier} must be a relative import`;
  if (PURE_LAYERS.has(layer) && doesIo(file, specifier)) return `${layer} does no I/O, but ${specifier} does`;
  if (!isRelative(specifier)) return null;
  const target = resolve(file, specifier);
  if (![layer, "shared", ...LAYERS.get(layer)].includes(layerOf(target)))
    return `${layer} may not import ${layerOf(target)}`;
  if (CONCRETE_BACKEND.test(target) && !KNOWS_BACKENDS.test(file))
    return `only spawn and broker may import ${target}, which is part of one backend`;
  return null;
}

function admissionFaults(file, { specifier, isType, names, passedOn }) {
  if (isType || !isRelative(specifier) || resolve(file, specifier) !== ADMISSION) return [];
  return [...ADMISSION_USERS].flatMap(([name, users]) => {
    const isAmong = (list) => list.includes(name) || list.includes("*");
    if (isAmong(names) && !users.some((user) => file.startsWith(user)))
      return `only ${users.join(" and ")} may import ${name}`;
    return isAmong(passedOn) ? `${name} may not be exported again` : [];
  });
}

/** Each largest group of files that all reach one another through imports that remain at run time. */
function cycles() {
  const reach = new Map(files.map((file) => [file, reachedFrom(file)]));
  const groupOf = (file) => files.filter((other) => reach.get(file).has(other) && reach.get(other).has(file));
  return files.map(groupOf).filter((group, index) => group[0] === files[index]);
}

function reachedFrom(file, reached = new Set()) {
  for (const { specifier, isType } of modules.get(file)?.imports ?? []) {
    if (isType || !isRelative(specifier)) continue;
    const target = resolve(file, specifier);
    if (!reached.has(target)) reachedFrom(target, reached.add(target));
  }
  return reached;
}

function layerOf(file) {
  if (file === "index.ts") return "index";
  if (file === "../package.json" || !file.includes("/")) return "shared";
  return LINUX.test(file) ? "linux" : file.split("/")[0];
}

function isRelative(specifier) {
  return typeof specifier === "string" && specifier.startsWith(".");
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
  return (modules.get(target)?.imports ?? []).some((next) => doesIo(target, next.specifier, seen));
}

/**
 * Every import of the file, and whether it calls `.locked(`. An import has its `specifier` (`undefined` if
 * computed), the `names` of the values it takes ("*" for all), and those of them that are `passedOn` as exports.
 * `isType` is false for `import { type A }`, which still loads its module.
 */
function readModule(file) {
  const { program, errors } = parseSync(file, readFileSync(join(root, file), "utf8"));
  if (errors.length > 0) throw new Error(`${file}: ${errors[0].message}`);
  const exported = exportedLocals(program);
  const imports = [];
  let takesLock = false;
  const add = (source, parts) =>
    imports.push({ specifier: source?.value, isType: false, names: ["*"], passedOn: [], ...parts });
  new Visitor({
    ImportDeclaration: ({ source, importKind, specifiers }) => {
      const values = specifiers.filter((specifier) => specifier.importKind !== "type");
      const namesOf = (list) => list.map(({ imported }) => (imported ? nameOf(imported) : "*"));
      const passedOn = namesOf(values.filter(({ local }) => exported.has(local.name)));
      add(source, { isType: importKind === "type", names: namesOf(values), passedOn });
    },
    ExportNamedDeclaration: ({ source, exportKind, specifiers }) => {
      const names = specifiers.filter((each) => each.exportKind !== "type").map(({ local }) => nameOf(local));
      if (source) add(source, { isType: exportKind === "type", names, passedOn: names });
    },
    ExportAllDeclaration: ({ source, exportKind }) =>
      add(source, { isType: exportKind === "type", passedOn: ["*"] }),
    ImportExpression: ({ source }) => add(source),
    TSImportType: ({ source }) => add(source, { isType: true }),
    TSExternalModuleReference: ({ expression }) => add(expression),
    CallExpression: ({ callee, arguments: [first] }) => {
      const name = nameOf(callee.property ?? callee);
      if (LOADERS.has(name) || callee.callee?.name === "createRequire") add(first);
      if (callee.property && name === "locked") takesLock = true;
    },
  }).visit(program);
  return { imports, takesLock };
}

/** The bindings that the file exports as they are: `export { a }`, `export default a`, `export const b = a`. */
function exportedLocals({ body }) {
  const nodes = body
    .filter(({ type, source }) => type.startsWith("Export") && !source)
    .flatMap(({ specifiers = [], declaration }) => [
      ...specifiers.map(({ local }) => local),
      ...(declaration?.declarations?.map(({ init }) => init) ?? [declaration]),
    ]);
  return new Set(nodes.map((node) => node?.name));
}

/** A name may be written as a string. */
function nameOf(node) {
  return node.name ?? node.value;
}
