import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { processesWith, scriptValue } from "../../support/index.js";

export const SHARED = { default: "allow", entry: { occupied: true } };

/** Runs `body` with `gate`, and `sh(command)` for the owner "agent", which is stopped afterwards. */
export function withGate(where, body, { policy = SHARED, env = {} } = {}) {
  const source = `
    import fs from "node:fs";
    const gate = await openGate({ workspace, state, policy: ${JSON.stringify(policy)} });
    const sh = (command, more) => gate.run({ owner: "agent", command, ...more });
    try {
      print(await (async () => { ${body} })());
    } finally {
      await gate.stop("agent");
      await gate.close();
    }`;
  return scriptValue(where, source, { env });
}

/** The holders of a state folder's instances, and their launchers. */
export function holdersOf({ state }) {
  return processesWith(join(state, "instances"));
}

/** Stands in for what cannot be produced here, such as a PID that has come round again. */
export function tamper({ state }, sql, ...values) {
  const database = new Sqlite(join(state, "state.db"));
  try {
    if (database.prepare(sql).run(...values).changes === 0) throw new Error(`No row matched: ${sql}`);
  } finally {
    database.close();
  }
}

export function amendHolder(where, changes) {
  const patched = "json_patch(instance ->> '$.kept.holder', ?) || ''";
  tamper(
    where,
    `UPDATE owners SET instance = json_set(instance, '$.kept.holder', ${patched})`,
    JSON.stringify(changes),
  );
}

export function retirementsIn(records) {
  return records.filter(({ kind }) => kind === "retirement").map(({ reason }) => reason);
}
