// The calls that write: to a fleet's database, or to what a state folder remembers about it.
import { expect } from "../../expect.js";
import { openStore, type Store } from "../../store/store.js";
import { releaseUnshipped } from "../../store/transactions/shipping.js";
import { Archive } from "../archive.js";
import { checkOptions, stateFolder } from "../options.js";
import { IS_CHOSEN, noGate } from "./chains.js";
import { withDatabase } from "./database.js";
import { checkGateName, checkUrl } from "./options.js";
import { ensureTables, grantRoles, hasTables } from "./schema.js";
import { shipRound } from "./ship.js";
import type { FleetRoles, Shipment, ShipOptions } from "./types.js";

/** PostgreSQL would cut a longer one short. */
const MAX_ROLE_BYTES: number = 63;

/** Copies the records that the database lacks, with their policies and views. It may be repeated at any time. */
export async function shipJournal(options: ShipOptions): Promise<Shipment> {
  checkOptions(options, ["state", "to", "gate", "anew"]);
  const { to, gate, anew, onProgress } = options;
  checkUrl(to, "to");
  checkGateName(gate);
  expect.flag(anew, "anew");
  const onBatch = (done: number, left: number): void => onProgress?.({ done, total: done + left });
  return withJournal(options.state, (store) =>
    shipRound(store, { to, gate, anew, onBatch, isThorough: true }),
  );
}

/** Lets `prune` remove records that were never shipped, until the folder ships again. */
export async function stopShipping(
  options: { readonly state?: string | undefined } = {},
): Promise<{ readonly wasShipping: boolean }> {
  expect.fields(options, "options", ["state"]);
  return { wasShipping: await withJournal(options.state, releaseUnshipped) };
}

/** Makes the tables and two roles, where they are missing. Logins get their rights as members of those roles. */
export async function setUpFleet(options: {
  readonly to: string;
  readonly writer?: string | undefined;
  readonly reader?: string | undefined;
}): Promise<FleetRoles> {
  expect.fields(options, "options", ["to", "writer", "reader"]);
  const { to, writer = "sallyport_writer", reader = "sallyport_reader" } = options;
  checkUrl(to, "to");
  for (const [field, role] of Object.entries({ writer, reader })) {
    expect.text(role, field, MAX_ROLE_BYTES);
    expect.that(!["", "public"].includes(role), field, "a role's name", role);
  }
  if (writer === reader) throw expect.error("The writer and the reader must be different roles.");
  await withDatabase(to, async (database) => {
    await ensureTables(database);
    await grantRoles(database, writer, reader);
  });
  return { writer, reader };
}

/** A gate's conflicts and losses so far no longer count as faults. Only the tables' owner may do this. */
export async function acknowledgeFaults(options: {
  readonly to: string;
  readonly gate: string;
}): Promise<{ readonly gateIds: readonly string[] }> {
  expect.fields(options, "options", ["to", "gate"]);
  const { to, gate } = options;
  checkUrl(to, "to");
  checkGateName(gate ?? null);
  const sql = `
    WITH chosen AS (UPDATE sallyport_gates gates SET acknowledged_at = now() WHERE ${IS_CHOSEN} RETURNING gate),
      cleared AS (DELETE FROM sallyport_conflicts WHERE gate IN (SELECT gate FROM chosen))
    SELECT gate FROM chosen`;
  return withDatabase(to, async (database) => {
    const chosen = (await hasTables(database)) ? await database.all<{ gate: string }>(sql, gate) : [];
    if (chosen.length === 0) throw noGate(database, gate);
    return { gateIds: chosen.map((row) => row.gate) };
  });
}

async function withJournal<Value>(
  state: string | undefined,
  use: (store: Store) => Promise<Value>,
): Promise<Value> {
  const folder = stateFolder(state);
  // A misspelt path must not become a new state folder.
  new Archive(folder).close();
  const store = await openStore(folder);
  return use(store).finally(() => store.database.close());
}
