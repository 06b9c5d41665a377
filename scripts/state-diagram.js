// Redraws the diagrams in docs/design/states.md from the built charts.
import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

export const PAGE = fileURLToPath(new URL("../docs/design/states.md", import.meta.url));

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const { requestMachine } = await import(new URL("../dist/machine/chart.js", import.meta.url).href);
  const { instanceMachine } = await import(
    new URL("../dist/machine/instance-chart.js", import.meta.url).href
  );
  writeFileSync(PAGE, [requestMachine, instanceMachine].reduce(withDiagram, readFileSync(PAGE, "utf8")));
}

/** A chart's block is the one that opens with its id as a comment. */
export function withDiagram(page, { id, root }) {
  const opening = ["```mermaid", "stateDiagram-v2", `  %% ${id}`].join("\n");
  const block = new RegExp(`^${opening}\n.*?^\`{3}$`, "ms");
  if (!block.test(page)) throw new Error(`The page has no mermaid block for the ${id} chart.`);
  const finals = Object.values(root.states).filter(({ type }) => type === "final");
  const lines = [
    `[*] --> ${root.initial.target[0].key}`,
    ...transitionsOf(root).map(arrowOf),
    ...finals.map(({ key }) => `${key} --> [*]`),
  ];
  return page.replace(block, () => [opening, ...lines.map((line) => `  ${line}`), "```"].join("\n"));
}

/** Every transition of a state and of those within it, in the order in which they are tried. */
export function transitionsOf(node) {
  const own = [...(node.always ?? []), ...[...node.transitions.values()].flat()];
  return [...own, ...Object.values(node.states).flatMap(transitionsOf)];
}

/** No two transitions of a chart have the same arrow, so tests use it as a name. */
export function arrowOf(transition) {
  const { source, target = [source], eventType, guard } = transition;
  const branches = eventType === "" ? source.always : source.transitions.get(eventType);
  const isBranch = branches.length > 1;
  const condition = guard === undefined ? isBranch && "else" : `if ${guard.type ?? guard}`;
  const label = [eventType, isBranch && `${branches.indexOf(transition) + 1}.`, condition];
  return `${source.key} --> ${target[0].key}: ${label.filter(Boolean).join(" ")}`;
}
