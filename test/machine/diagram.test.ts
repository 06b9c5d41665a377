import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { PAGE, withDiagram } from "../../scripts/state-diagram.js";
import { requestMachine } from "../../src/machine/chart.js";
import { instanceMachine } from "../../src/machine/instance-chart.js";
import { relaunches } from "./broken-machines.js";
import { arrowsOf } from "./planted.js";

const page = readFileSync(PAGE, "utf8");

describe.each([requestMachine, instanceMachine])("the $id chart", (machine) => {
  test("docs/design/states.md shows it as it is today", () => {
    expect(page, "stale: build, then run node scripts/state-diagram.js").toBe(withDiagram(page, machine));
  });

  test("the page explains every state and guard", () => {
    const section = page.split(/^## /m).find((text) => text.includes(`%% ${machine.id}\n`));
    const names = [...Object.keys(machine.states), ...Object.keys(machine.implementations.guards)];
    expect(names.filter((name) => !section.includes(`| \`${name}\` |`))).toEqual([]);
  });

  test("each of its transitions has an arrow of its own", () => {
    const arrows = arrowsOf(machine);
    expect([...new Set(arrows)]).toEqual(arrows);
  });
});

test("each chart is drawn in its own block", () => {
  const stale = page.replace("live --> retiring", "live --> absent");
  expect(stale).not.toBe(page);
  expect(withDiagram(stale, requestMachine)).toBe(stale);
  expect(withDiagram(stale, instanceMachine)).toBe(page);
});

test("a changed chart changes the diagram", () => {
  const arrow = "running --> admitted: ENDED";
  expect(page).not.toContain(arrow);
  expect(withDiagram(page, relaunches)).toContain(arrow);
});

test("a page that lost its diagram is an error", () => {
  expect(() => withDiagram("# States\n", requestMachine)).toThrow("no mermaid block");
});
