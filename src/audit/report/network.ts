import type { Traffic } from "../../machine/outcome.js";
import { counted } from "../../printable.js";
import type {
  FaultRecord,
  HostRecord,
  JournalRecord,
  NetworkRecord,
  OutcomeRecord,
  TrafficRecord,
} from "../../store/records.js";
import type { Field } from "../changed-files.js";
import { credentialsFirst, networkText, trafficField } from "../network-text.js";

/** Of one request: hosts reached, records of each other kind, and approvals. */
const MAX_LISTED: number = 32;
const HEADINGS = {
  fault: (count: number): string => `${counted(count, "failure")} over a credential or TLS`,
  network: (count: number): string => counted(count, "network refusal"),
  host: (count: number): string => `${counted(count, "record")} about unlisted hosts`,
} as const;

type AboutNetwork = NetworkRecord | HostRecord | FaultRecord | TrafficRecord | OutcomeRecord;

export function isAboutNetwork(record: JournalRecord): record is AboutNetwork {
  return (
    record.kind in HEADINGS || record.kind === "traffic" || (record.kind === "outcome" && "traffic" in record)
  );
}

/** What one request's records say of the network. */
export class NetworkUse {
  /** The destination of each approval. */
  readonly asked: Map<string, string> = new Map();
  /** A later record has a destination's newer totals. */
  readonly #traffic: Map<string, Traffic> = new Map();
  readonly #events: Map<keyof typeof HEADINGS, { count: number; readonly fields: Field[] }> = new Map();

  add(record: AboutNetwork): this {
    if (record.kind === "traffic" || record.kind === "outcome") {
      for (const each of record.traffic ?? []) this.#traffic.set(each.destination, each);
      return this;
    }
    if (record.kind === "host" && this.asked.size < MAX_LISTED)
      this.asked.set(record.approvalId, record.destination);
    const events = this.#events.get(record.kind) ?? { count: 0, fields: [] };
    this.#events.set(record.kind, events);
    if (++events.count <= MAX_LISTED) events.fields.push([record.kind, networkText(record)]);
    return this;
  }

  lists(): { counts: string; files: Field[] }[] {
    const traffic = credentialsFirst([...this.#traffic.values()]);
    const used = [...new Set(traffic.flatMap(({ credentials }) => Object.keys(credentials)))];
    const list = (counts: string, count: number, fields: Field[]): ReturnType<NetworkUse["lists"]> => {
      const rest: Field[] = count > MAX_LISTED ? [["", `(${count - MAX_LISTED} more, not listed)`]] : [];
      return count === 0 ? [] : [{ counts, files: [...fields, ...rest] }];
    };
    return [
      ...list(
        `${counted(traffic.length, "host")} reached${used.length > 0 ? `, with ${used.join(", ")}` : ""}`,
        traffic.length,
        traffic.slice(0, MAX_LISTED).map(trafficField),
      ),
      ...[...this.#events].flatMap(([kind, { count, fields }]) => list(HEADINGS[kind](count), count, fields)),
    ];
  }
}
