// The subcommands that write to a fleet's database.

import type { FleetVerification } from "../../../audit/fleet/types.js";
import { timeOf } from "../../../audit/time.js";
import { counted } from "../../../printable.js";
import { usageError } from "../../failure.js";
import type { CommonOptions } from "../../options.js";
import { print, printJson, printTable, warn } from "../../output.js";
import { withProgress } from "./common.js";

interface ShipFlags extends CommonOptions {
  readonly to?: string;
  readonly gate?: string;
  readonly anew?: true;
  readonly stop?: true;
}

export async function ship({ state, workspace, json, to, gate, anew, stop }: ShipFlags): Promise<void> {
  if (workspace !== undefined)
    throw usageError("All workspaces share one chain, so ship takes no --workspace.");
  const { shipJournal, stopShipping } = await import("../../../audit/index.js");
  if (stop) {
    const result = await stopShipping({ state });
    if (json) return printJson(result);
    return print(
      result.wasShipping ? "Prune no longer keeps unshipped records." : "This folder does not ship.",
    );
  }
  if (to === undefined) throw usageError("Give --to URL, or --stop.");
  const result = await withProgress("Shipping", (onProgress) =>
    shipJournal({ state, to, gate, anew, onProgress }),
  );
  if (json) return printJson(result);
  for (const notice of result.notices) warn(notice);
  print(
    `Shipped ${counted(result.shipped, "record")} of gate ${result.gate}, through record ${result.through}.`,
  );
}

export async function setup(
  options: CommonOptions & { readonly to: string; readonly writer?: string; readonly reader?: string },
): Promise<void> {
  const { setUpFleet } = await import("../../../audit/index.js");
  const roles = await setUpFleet({ to: options.to, writer: options.writer, reader: options.reader });
  if (options.json) return printJson(roles);
  print(
    `The tables are ready. Members of ${roles.writer} can ship, and members of ${roles.reader} can audit.`,
  );
}

export async function acknowledge({
  to,
  gate,
  json,
}: CommonOptions & { readonly to: string; readonly gate: string }): Promise<void> {
  const { acknowledgeFaults } = await import("../../../audit/index.js");
  const result = await acknowledgeFaults({ to, gate });
  if (json) return printJson(result);
  for (const id of result.gateIds) print(`Acknowledged the conflicts and losses of gate ${id} so far.`);
}

export function printFleetVerification({ ok, records, faults, gates }: FleetVerification): void {
  printTable([
    ["GATE", "ID", "LOGIN", "SOUND", "RECORDS", "LAST SHIPPED", "HEAD"],
    ...gates.map((each) => [
      each.gate,
      each.gateId.slice(0, 8),
      each.login,
      each.ok ? "yes" : "NO",
      `${each.records}${each.beginsAfter === 0 ? "" : ` after ${each.beginsAfter}`}`,
      timeOf({ atMs: each.lastShippedAtMs }),
      each.head,
    ]),
  ]);
  const folders = new Map<string, number>();
  for (const { gate } of gates) folders.set(gate, (folders.get(gate) ?? 0) + 1);
  for (const [gate, count] of folders)
    if (count > 1) print(`replaced: gate ${gate}: ${count} state folders have shipped under this name.`);
  for (const { gate, recoveries } of gates)
    for (const { seq } of recoveries)
      print(`recovered: gate ${gate}: At record ${seq}, from a damaged database.`);
  for (const { kind, gate, message } of faults)
    print(`${kind}: ${gate === undefined ? "" : `gate ${gate}: `}${message}`);
  const verdict = ok ? "Every chain holds" : "The fleet's journal is NOT sound";
  print(`${verdict}: ${counted(records, "record")} of ${counted(gates.length, "gate")}.`);
}
