import { isSecretName } from "../store/redact.js";
import type { Store } from "../store/store.js";
import { Ledger } from "./ledger.js";
import { Orders } from "./orders.js";
import { Recovery } from "./recovery.js";

/** What it takes to look after entries, with no policy. A job's keeper has one, and so has `sallyport kill`. */
export interface Runtime {
  readonly store: Store;
  readonly ledger: Ledger;
  readonly recovery: Recovery;
  readonly orders: Orders;
  /** The host's own credentials, which are redacted wherever a command spells them out. */
  readonly secrets: readonly string[];
}

export function openRuntime(store: Store, secrets: readonly string[] = secretsOfHost()): Runtime {
  const ledger = new Ledger(store);
  return { store, ledger, recovery: new Recovery(store, ledger), orders: new Orders(store, ledger), secrets };
}

/** A backend goes before the lease, which vouches for its entries. */
export async function closeRuntime(
  { recovery, ledger, store }: Runtime,
  backend: { close(): Promise<void> } | null = null,
): Promise<void> {
  await recovery.close();
  await backend?.close();
  await store.database.close();
  ledger.close();
}

function secretsOfHost(): string[] {
  return Object.entries(process.env).flatMap(([name, value]) => (value && isSecretName(name) ? [value] : []));
}
