// The service's idempotency keys. A key's row says that its request may have started, so it never starts again.
import type { Store } from "../store.js";

const KEPT_MS: number = 24 * 3_600_000;
const MAX_OUTPUT_BYTES: number = 64 * 1024 * 1024;
const ROWS_PER_EXPIRY: number = 10_000;

export interface KeyClaim {
  readonly key: string;
  /** A keyed digest of the route and the body. */
  readonly request: string;
  /** The id that the request has in the journal. */
  readonly id: string;
}

export interface KeyRow extends KeyClaim {
  /** Of the service that took the request. */
  readonly lease: string;
  /** Both are sealed, and `null` until the request has a result. */
  readonly result: string | null;
  readonly output: string | null;
}

/**
 * Gives the earlier row, or else stores this one. It needs no flush of its own: the request's decision comes later in
 * the same log, and nothing starts until that is on disk.
 */
export function claimKey(
  { database, leases }: Store,
  { key, request, id }: KeyClaim,
): Promise<KeyRow | undefined> {
  return database.locked("NORMAL", () => {
    const earlier = database.get<KeyRow>("SELECT * FROM request_keys WHERE key = ?", key);
    if (earlier === undefined) {
      const sql = "INSERT INTO request_keys VALUES (?, ?, ?, ?, ?, 0, NULL, NULL)";
      database.run(sql, key, request, id, leases.own().name, Date.now());
    }
    return earlier;
  });
}

export function keepResult(
  { database }: Store,
  key: string,
  result: string,
  output: string | null,
): Promise<unknown> {
  const sql = "UPDATE request_keys SET atMs = ?, bytes = ?, result = ?, output = ? WHERE key = ?";
  return database.locked("NORMAL", () =>
    database.run(sql, Date.now(), output?.length ?? 0, result, output, key),
  );
}

/** For a request that started nothing. */
export function forgetKey({ database }: Store, key: string): Promise<unknown> {
  return database.locked("NORMAL", () => database.run("DELETE FROM request_keys WHERE key = ?", key));
}

/** Removes old keys, and the oldest outputs beyond the bound. */
export async function expireKeys({ database }: Store): Promise<void> {
  const old =
    "DELETE FROM request_keys WHERE rowid IN (SELECT rowid FROM request_keys WHERE atMs < ? LIMIT ?)";
  const beyond = `UPDATE request_keys SET bytes = 0, output = NULL WHERE rowid IN (SELECT rowid FROM
    (SELECT rowid, sum(bytes) OVER (ORDER BY atMs DESC) AS total FROM request_keys WHERE bytes > 0) WHERE total > ?)`;
  while (await database.locked("NORMAL", () => database.run(old, Date.now() - KEPT_MS, ROWS_PER_EXPIRY)));
  await database.locked("NORMAL", () => database.run(beyond, MAX_OUTPUT_BYTES));
}
