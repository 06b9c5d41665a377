/** What each of the simulation's policies says, in a form that the oracle reads without the product's help. */
export const POLICIES = [
  { occupied: true, waiver: true, says: { true: "allow", ls: "ask", rm: "deny" } },
  { occupied: true, waiver: false, says: { true: "allow", ls: "deny", rm: "ask" } },
  { occupied: false, waiver: true, says: { true: "allow", ls: "ask", rm: "deny" } },
  { occupied: true, waiver: false, says: { true: "ask", ls: "allow", rm: "deny" } },
];

export const IDLE_MINUTES = 15;

/** Only `true` has a rule for the host. */
export function tomlOf({ occupied, waiver, says }) {
  const rule = (program, decision, target) =>
    `[[rule]]\ndecision = "${decision}"\ncommand = ["${program}"]\n${target ? `target = "${target}"\n` : ""}`;
  return [
    `default = "deny"\n[entry]\noccupied = ${occupied}\nidle_timeout = "${IDLE_MINUTES}m"`,
    `[host]\nunconfined = ${waiver}`,
    ...Object.entries(says).map(([program, decision]) => rule(program, decision)),
    rule("true", "allow", "host"),
  ].join("\n");
}

export function verdictOf({ waiver, says }, program, target) {
  if (target === "sandbox") return says[program];
  return waiver && program === "true" ? "allow" : "deny";
}
