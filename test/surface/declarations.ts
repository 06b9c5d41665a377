import { readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { parseSync, Visitor } from "oxc-parser";

const modules = new Map();

/** Every declaration that a program can reach from this .d.ts file's exports, without comments, sorted. */
export function reachableFrom(entry) {
  const found = new Set();
  const follow = (file, name) => {
    const { declared, imported } = moduleOf(file);
    const link = imported.get(name);
    if (link?.name === "*") {
      const members = [...moduleOf(link.file).exported].sort();
      found.add(`namespace ${name} { ${members.join(", ")} }`);
      for (const member of members) follow(link.file, member);
      return;
    }
    if (link !== undefined) return follow(link.file, link.name);
    for (const { text, names } of declared.get(name) ?? []) {
      if (found.has(text)) continue;
      found.add(text);
      for (const used of names) follow(file, used);
    }
  };
  const { exported } = moduleOf(entry);
  for (const name of exported) follow(entry, name);
  return { exported: [...exported].sort(), declarations: [...found].sort() };
}

function moduleOf(file) {
  if (modules.has(file)) return modules.get(file);
  const source = readFileSync(file, "utf8").replace(/\/\*\*.*?\*\//gs, "");
  const module = { declared: new Map(), imported: new Map(), exported: new Set() };
  for (const statement of parseSync(file, source).program.body) {
    const isExport = statement.type === "ExportNamedDeclaration";
    const from = statement.source?.value;
    for (const { local, imported, exported } of specifiersOf(statement, file)) {
      if (exported) module.exported.add(exported.name);
      if (!from?.startsWith(".")) continue;
      const target = resolve(dirname(file), from.replace(/\.js$/, ".d.ts"));
      module.imported.set((exported ?? local).name, { file: target, name: (imported ?? local).name });
    }
    const node = isExport ? statement.declaration : statement;
    const name = (node?.id ?? node?.declarations?.[0].id)?.name;
    if (name === undefined) continue;
    if (isExport) module.exported.add(name);
    const names = new Set();
    new Visitor({ Identifier: (identifier) => void names.add(identifier.name) }).visit({
      type: "Program",
      body: [node],
    });
    const text = source.slice(node.start, node.end).replace(/\n\s*\n/g, "\n");
    module.declared.set(name, [...(module.declared.get(name) ?? []), { text, names }]);
  }
  modules.set(file, module);
  return module;
}

/** A namespace is given as an import of the name "*". */
function specifiersOf({ type, specifiers = [], exported }, file) {
  const imported = { name: "*" };
  if (type !== "ExportAllDeclaration")
    return specifiers.map((one) => (one.type === "ImportNamespaceSpecifier" ? { ...one, imported } : one));
  if (!exported) throw new Error(`${file}: name the exports in place of "export *"`);
  return [{ exported, imported }];
}
