import type { Outcome } from "../machine/outcome.js";
import { pinIdentity } from "../spawn/linux/processes.js";
import { removeLeftovers } from "../spawn/registry.js";
import type { Entry } from "../store/entries.js";
import type { Store } from "../store/store.js";
import type { Ledger, RequestKey } from "./ledger.js";
import { ABANDONED_ENTRY, ABANDONED_IN_QUEUE } from "./outcomes.js";

const KILL_WAIT_MS: number = 1000;
const RETRY_PAUSE_MS: number = 1000;

/** With a lease, it holds only while the entry is still under that one: a job's keeper may have taken it over. */
type Settlement = readonly [RequestKey & { readonly lease?: string }, Outcome];

/** Brings the stored state back in line with the world. It ends and records; it never starts anything. */
export class Recovery {
  readonly #store: Store;
  readonly #ledger: Ledger;
  /** Outcomes that this gate knows but could not write. At most one for each row that it holds. */
  readonly #owed: Set<Settlement> = new Set();
  #retry: NodeJS.Timeout | undefined;

  constructor(store: Store, ledger: Ledger) {
    this.#store = store;
    this.#ledger = ledger;
  }

  /** Frees what dead gates left, whether they crashed or the machine restarted. */
  async run(): Promise<void> {
    const { database, entries, queue } = this.#store;
    const abandoned = await database.reading(() => {
      const dead = [...new Set([...entries.leases(), ...queue.leases()])].filter(
        (lease) => !this.#ledger.isAlive(lease),
      );
      return {
        entries: dead.flatMap((lease) => entries.underLease(lease)),
        waiting: dead.flatMap((lease) => queue.underLease(lease)),
      };
    });
    const ended = await Promise.all(abandoned.entries.map((entry) => this.#end(entry)));
    await this.#write([
      ...this.#owed,
      ...abandoned.entries
        .filter((_, index) => ended[index])
        .map((entry): Settlement => [entry, ABANDONED_ENTRY]),
      ...abandoned.waiting.map((party): Settlement => [party, ABANDONED_IN_QUEUE]),
    ]);
  }

  /** Keeps trying, so that an owner does not stay occupied because the disk was full for a moment. */
  owe(party: RequestKey, outcome: Outcome): void {
    this.#owed.add([party, outcome]);
    this.#retry ??= setInterval(() => this.#write([...this.#owed]).catch(() => {}), RETRY_PAUSE_MS).unref();
  }

  /** What still cannot be written is found later under a dead lease. */
  async close(): Promise<void> {
    clearInterval(this.#retry);
    await this.#write([...this.#owed]).catch(() => {});
  }

  async #write(settlements: readonly Settlement[]): Promise<void> {
    if (settlements.length === 0) return;
    await this.#store.database.locked("NORMAL", () => {
      for (const [party, outcome] of settlements) {
        const lease = party.lease && this.#store.entries.find(party.id)?.lease;
        if (lease === undefined || lease === party.lease) this.#ledger.settle(party, outcome);
      }
    });
    for (const settlement of settlements) this.#owed.delete(settlement);
  }

  /** Whether no process of the entry is left. One that will not die keeps its owner occupied. */
  async #end({ id, lease, root }: Entry): Promise<boolean> {
    if (!(await removeLeftovers(this.#store.folder, id))) return false;
    const survivor = root !== null && this.#ledger.leases.isFromThisBoot(lease) ? pinIdentity(root) : null;
    return survivor === null || (await survivor.kill(KILL_WAIT_MS));
  }
}
