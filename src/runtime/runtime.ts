import { isSecretName } from "../store/redact.js";
import type { Store } from "../store/store.js";
import { Orders } from "./orders.js";
import { Recovery } from "./recovery.js";

/** What it takes to look after entries, with no policy. A job's keeper has one, and so has `sallyport kill`. */
export interface Runtime {
  readonly store: Store;
  readonly recovery: Recovery;
  readonly orders: Orders;
  /** The host's own credentials, which are redacted wherever a command spells them out. */
  readonly secrets: readonly string[];
}

export function openRuntime(store: Store, secrets: readonly string[] = secretsOfHost()): Runtime {
  return { store, recovery: new Recovery(store), orders: new Orders(store), secrets };
}

/** The lease goes last: once it is free, other processes take our entries for abandoned. */
export async function closeRuntime(
  { recovery, store }: Runtime,
  backend: { close(): Promise<void> } | null = null,
): Promise<void> {
  await recovery.close();
  await backend?.close();
  await store.database.close();
  store.leases.close();
}

function secretsOfHost(): string[] {
  return Object.entries(process.env).flatMap(([name, value]) => (value && isSecretName(name) ? [value] : []));
}
