import { parse, TomlError } from "smol-toml";
import { type AST, ParseError, parseTOML } from "toml-eslint-parser";
import { describe } from "./describe.js";
import { type Document, KeyLines, MAX_DEPTH } from "./key-lines.js";
import { invalidPolicy, type KeyPath } from "./problems.js";

export function parseToml(text: string, source: string): Document {
  try {
    return { value: parse(text, { maxDepth: MAX_DEPTH }), locate: () => locate(text) };
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    const cause = error.message.split("\n")[0]?.replace("Invalid TOML document: ", "");
    const message = `not valid TOML: ${cause}, in ${describe(text.split("\n")[error.line - 1] ?? "")}`;
    throw invalidPolicy(source, [{ line: error.line, message }]);
  }
}

/** smol-toml keeps no positions, so a slower parser finds them. It never supplies a value. */
function locate(text: string): KeyLines {
  const lines = new KeyLines();
  try {
    for (const node of parseTOML(text, { tomlVersion: "1.1" }).body[0].body) addNode(lines, node, []);
  } catch (error) {
    if (!(error instanceof ParseError)) throw error;
  }
  return lines;
}

function addNode(lines: KeyLines, node: AST.TOMLNode, parent: KeyPath): void {
  const path = [...parent, ...keysOf(node)].slice(0, MAX_DEPTH);
  lines.add(path, node.loc.start.line);
  if (node.type === "TOMLKeyValue") addNode(lines, node.value, path);
  if (node.type === "TOMLTable" || node.type === "TOMLInlineTable") {
    for (const pair of node.body) addNode(lines, pair, path);
  }
  if (node.type === "TOMLArray") {
    for (const [index, element] of node.elements.entries()) addNode(lines, element, [...path, index]);
  }
}

function keysOf(node: AST.TOMLNode): KeyPath {
  if (node.type === "TOMLTable") return node.resolvedKey;
  if (node.type !== "TOMLKeyValue") return [];
  return node.key.keys.map((key) => (key.type === "TOMLBare" ? key.name : key.value));
}
