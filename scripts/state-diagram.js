// Redraws the diagram in docs/design/states.md from the built chart.
import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

export const PAGE = fileURLToPath(new URL("../docs/design/states.md", import.meta.url));
const BLOCK = /^```mermaid\n.*?^```$/ms;

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const { requestMachine } = await import(new URL("../dist/machine/chart.js", import.meta.url).href);
  writeFileSync(PAGE, withDiagram(readFileSync(PAGE, "utf8"), requestMachine));
}

export function withDiagram(page, { root }) {
  if (!BLOCK.test(page)) throw new Error("The page has no mermaid block to fill.");
  const finals = Object.values(root.states).filter(({ type }) => type === "final");
  const lines = [
    `[*] --> ${root.initial.target[0].key}`,
    ...transitionsOf(root).map(arrowOf),
    ...finals.map(({ key }) => `${key} --> [*]`),
  ];
  const block = ["```mermaid", "stateDiagram-v2", ...lines.map((line) => `  ${line}`), "```"];
  return page.replace(BLOCK, () => block.join("\n"));
}

/** Every transition of a state and of those within it, in the order in which they are tried. */
export function transitionsOf(node) {
  const own = [...(node.always ?? []), ...[...node.transitions.values()].flat()];
  return [...own, ...Object.values(node.states).flatMap(transitionsOf)];
}

function arrowOf(transition) {
  const { source, target = [source], eventType, guard } = transition;
  const branch = eventType === "" ? `${source.always.indexOf(transition) + 1}.` : eventType;
  const otherwise = eventType === "" ? " else" : "";
  const condition = guard === undefined ? otherwise : ` if ${guard.type ?? guard}`;
  return `${source.key} --> ${target[0].key}: ${branch}${condition}`;
}
