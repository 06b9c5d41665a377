import type { Mode } from "../machine/classify.js";
import type { Launcher, TerminalSize } from "../machine/inputs.js";
import type { Outcome } from "../machine/outcome.js";
import type { Invocation } from "../policy/types.js";
import type { Database } from "./database.js";
import type { DetachmentRecord } from "./records.js";

const MAX_ENDED_PER_WORKSPACE: number = 256;
const KEPT_AFTER_END_MS: number = 7 * 24 * 3_600_000;

export interface JobDescription {
  /** With credentials redacted. */
  readonly invocation: Invocation;
  readonly mode: Mode;
  readonly backend: Launcher;
  readonly waived?: true;
  readonly policyDigest: string;
  readonly pty?: TerminalSize | null;
  readonly detachment?: DetachmentRecord["detachment"];
  readonly startedAtMs: number;
}

export interface JobRow {
  readonly id: string;
  readonly workspace: string;
  readonly owner: string | null;
  readonly description: JobDescription;
  /** Whether its stdin takes more. */
  readonly stdin: 0 | 1;
  /** How many inputs were sent to it. */
  readonly inputs: number;
  readonly outcome: Outcome | null;
  readonly endedAtMs: number | null;
  /** The number of its outcome's record, which orders ends. */
  readonly endedSeq: number | null;
}

type Stored = Omit<JobRow, "description" | "outcome"> & { description: string; outcome: string | null };

/** Background entries, from their admission until some time after their end. */
export class Jobs {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  add({
    id,
    workspace,
    owner,
    description,
    stdin,
  }: Pick<JobRow, "id" | "workspace" | "owner" | "description" | "stdin">): void {
    const sql = "INSERT INTO jobs VALUES (?, ?, ?, ?, ?, 0, NULL, NULL, NULL)";
    this.#database.run(sql, id, workspace, owner, JSON.stringify(description), stdin);
  }

  find(id: string): JobRow | null {
    return this.#select("id = ?", id)[0] ?? null;
  }

  /** Oldest first. `null`: of every workspace. */
  list(workspace: string | null): JobRow[] {
    return this.#select("workspace = coalesce(?, workspace) ORDER BY rowid", workspace);
  }

  endedAfter(workspace: string, seq: number): JobRow[] {
    return this.#select("workspace = ? AND endedSeq > ? ORDER BY endedSeq", workspace, seq);
  }

  lastEnd(workspace: string): number {
    const sql = "SELECT max(endedSeq) AS seq FROM jobs WHERE workspace = ?";
    return this.#database.get<{ seq: number | null }>(sql, workspace)?.seq ?? 0;
  }

  countRunning(workspace: string): number {
    const sql = "SELECT count(*) AS count FROM jobs WHERE workspace = ? AND endedSeq IS NULL";
    return this.#database.get<{ count: number }>(sql, workspace)?.count ?? 0;
  }

  describe(id: string, description: JobDescription): void {
    this.#database.run("UPDATE jobs SET description = ? WHERE id = ?", JSON.stringify(description), id);
  }

  addInput(id: string, isLast: boolean): void {
    this.#database.run("UPDATE jobs SET inputs = inputs + 1, stdin = ? WHERE id = ?", Number(!isLast), id);
  }

  end(id: string, outcome: Outcome, atMs: number, seq: number): void {
    const sql = "UPDATE jobs SET stdin = 0, outcome = ?, endedAtMs = ?, endedSeq = ? WHERE id = ?";
    this.#database.run(sql, JSON.stringify(outcome), atMs, seq, id);
  }

  /** Those that ended too long ago, or have too many ended after them. */
  expired(): string[] {
    const sql = `SELECT id FROM (
        SELECT id, endedAtMs, row_number() OVER (PARTITION BY workspace ORDER BY endedSeq DESC) AS place
        FROM jobs WHERE endedSeq IS NOT NULL
      ) WHERE place > ? OR endedAtMs < ?`;
    const rows = this.#database.all<Stored>(sql, MAX_ENDED_PER_WORKSPACE, Date.now() - KEPT_AFTER_END_MS);
    return rows.map(({ id }) => id);
  }

  remove(id: string): void {
    this.#database.run("DELETE FROM jobs WHERE id = ?", id);
  }

  #select(condition: string, ...values: unknown[]): JobRow[] {
    return this.#database.all<Stored>(`SELECT * FROM jobs WHERE ${condition}`, ...values).map((row) => ({
      ...row,
      description: JSON.parse(row.description),
      outcome: JSON.parse(row.outcome ?? "null"),
    }));
  }
}
