import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { PAGE, withDiagram } from "../../scripts/state-diagram.js";
import { requestMachine } from "../../src/machine/chart.js";
import { relaunches } from "./broken-machines.js";

const page = readFileSync(PAGE, "utf8");

test("docs/design/states.md shows today's chart", () => {
  expect(page, "stale: build, then run node scripts/state-diagram.js").toBe(
    withDiagram(page, requestMachine),
  );
});

test("the page explains every state and guard", () => {
  const names = [
    ...Object.keys(requestMachine.states),
    ...Object.keys(requestMachine.implementations.guards),
  ];
  expect(names.filter((name) => !page.includes(`| \`${name}\` |`))).toEqual([]);
});

test("a changed chart changes the diagram", () => {
  const arrow = "running --> admitted: ENDED";
  expect(page).not.toContain(arrow);
  expect(withDiagram(page, relaunches)).toContain(arrow);
});

test("a page that lost its diagram is an error", () => {
  expect(() => withDiagram("# States\n", requestMachine)).toThrow("no mermaid block");
});
