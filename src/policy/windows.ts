import { evaluate } from "./evaluate.js";
import { couldApply } from "./match.js";
import type { Policy, Program, Subject, Verdict } from "./types.js";

const OTHER_SHELLS: readonly string[] = ["cmd", "powershell", "pwsh"];

const foldedPolicies: WeakMap<Policy, Policy> = new WeakMap();

/** The one spelling of a Windows program: no letter case, no extension that can be run, and forward slashes. */
export function foldName(name: string): string {
  return name
    .toLowerCase()
    .replaceAll("\\", "/")
    .replace(/\.(exe|com|cmd|bat)$/, "");
}

/** Judges an `argv` for the Windows host. What cmd or PowerShell is given stays unread: it is not bash. */
export function evaluateOnWindows(policy: Policy, subject: Subject): Verdict {
  // The machine refuses text there before it asks the rules.
  if (!("argv" in subject.invocation)) return evaluate(policy, subject);
  const [written = "", ...args] = subject.invocation.argv;
  const fold = (program: Program | null): Program | null =>
    program && { ...program, path: foldName(program.path), realPath: foldName(program.realPath) };
  const programs = new Map([...subject.programs].map(([name, program]) => [foldName(name), fold(program)]));
  const name = foldName(written);
  const program = fold(subject.programs.get(written) ?? null);
  const verdict = evaluate(folded(policy), {
    ...subject,
    invocation: { argv: [name, ...args] },
    programs: programs.set(name, program),
  });

  const isOtherShell = [name, program?.realPath ?? ""].some((path) =>
    OTHER_SHELLS.includes(path.replace(/.*\//, "")),
  );
  const couldHide = policy.rules.some(
    (rule) => rule.decision !== "allow" && rule.targets.includes("host") && couldApply(rule, subject.owner),
  );
  if (verdict.decision !== "allow" || !isOtherShell || !couldHide) return verdict;
  const why = "Rules cannot judge text for cmd or PowerShell, so it requires approval.";
  const parts = [...verdict.parts, { text: "", words: [], decision: "ask", rule: null, why } as const];
  return { ...verdict, decision: "ask", message: why, parts, isBeyondAllow: true };
}

function folded(policy: Policy): Policy {
  const known = foldedPolicies.get(policy) ?? {
    ...policy,
    rules: policy.rules.map(({ command: [names = [], ...rest], ...rule }) => ({
      ...rule,
      command: [names.map(foldName), ...rest],
    })),
  };
  foldedPolicies.set(policy, known);
  return known;
}
