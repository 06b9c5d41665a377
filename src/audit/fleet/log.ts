import { setTimeout as sleep } from "node:timers/promises";
import { summaryLine } from "../describe.js";
import { type LogSettings, selected } from "../log.js";
import { selector } from "../select.js";
import type { AuditRecord } from "../types.js";
import type { ChainSource } from "./chain-source.js";
import type { Chain } from "./chains.js";

const FOLLOW_POLL_MS: number = 1000;

interface Reader {
  after: number;
  readonly isSelected: ReturnType<typeof selector>;
}

/** One gate after another. `open` gives the chains, as they are at that moment, that pass its test. */
export async function* logFleet(
  open: (isWanted: (chain: Chain) => boolean) => AsyncIterable<ChainSource>,
  settings: LogSettings,
): AsyncGenerator<AuditRecord> {
  const { follow, isStopped, onProgress } = settings;
  const readers = new Map<string, Reader>();
  const keyOf = ({ id, chain }: Chain): string => `${id} ${chain}`;
  do {
    for await (const source of open((chain) => chain.lastSeq > (readers.get(keyOf(chain))?.after ?? 0))) {
      const { chain } = source;
      const reader = readers.get(keyOf(chain)) ?? { after: chain.afterSeq, isSelected: selector(settings) };
      if (follow) readers.set(keyOf(chain), reader);
      for await (const row of source.rows({ after: reader.after, onProgress })) {
        if (isStopped()) return;
        reader.after = row.seq;
        const record = selected(source, row, reader.isSelected);
        // One that cannot be put into words would stop whoever prints it.
        if (record && source.attempt(row.seq, () => summaryLine(record, undefined))) yield record;
      }
    }
    if (follow) await sleep(FOLLOW_POLL_MS);
  } while (follow && !isStopped());
}
