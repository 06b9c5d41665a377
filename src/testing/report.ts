import { counted, printable } from "../printable.js";
import type { Counterexample, TestReport } from "./claims/types.js";
import { textOf } from "./search/shell-text.js";

export function reportLines({ results, policy, seed }: TestReport): string[] {
  const lines = results.flatMap(({ name, cases, counterexample, notes }) => [
    `${counterexample ? "FAIL" : "ok  "}  ${name} (${counted(cases, "case")})`,
    ...[...(counterexample ? explain(counterexample, policy, seed) : []), ...notes].map(
      (line) => `      ${line}`,
    ),
  ]);
  const broken = results.filter(({ counterexample }) => counterexample !== null).length;
  return [...lines, `${counted(results.length, "claim")}, ${broken} broken. Seed ${seed}.`].map(printable);
}

/** The report as JUnit XML, with a test case for each claim. */
export function toJunit({ results, policy, seed }: TestReport): string {
  const cases = results.flatMap(({ name, counterexample, notes }) => {
    const lines = counterexample ? explain(counterexample, policy, seed).map(xml) : [];
    return [
      `    <testcase name="${xml(name)}" classname="${xml(policy)}">`,
      ...(counterexample ? [`      <failure message="${lines[0]}">${lines.join("\n")}</failure>`] : []),
      ...(notes.length > 0 ? [`      <system-out>${notes.map(xml).join("\n")}</system-out>`] : []),
      "    </testcase>",
    ];
  });
  const counts = `tests="${results.length}" failures="${results.filter((each) => each.counterexample).length}"`;
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites ${counts}>`,
    `  <testsuite name="${xml(policy)}" ${counts} errors="0">`,
    `    <properties><property name="seed" value="${seed}"/></properties>`,
    ...cases,
    "  </testsuite>",
    "</testsuites>\n",
  ].join("\n");
}

function explain(found: Counterexample, policy: string, seed: number): string[] {
  const { request, ownerState, decision, before, mode, message, rules, shrinks } = found;
  return [
    "argv" in request ? `argv:     ${textOf(request.argv)}` : `command:  ${request.command}`,
    `owner:    ${request.owner === undefined ? "one-off" : `${request.owner} (${ownerState})`}`,
    `decision: ${decision}${before ? `, was ${before}` : ""} (${mode}). ${message}`,
    ...rules.map(
      ({ id, line, file = policy }) => `rule:     ${id}${line === undefined ? "" : ` (${file}:${line})`}`,
    ),
    `seed:     ${seed}${shrinks === 0 ? "" : `, shrunk in ${counted(shrinks, "step")}`}`,
  ];
}

/** XML has no way to hold most control characters, so they are spelt out. */
function xml(text: string): string {
  return printable(text).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
