import type { Database } from "better-sqlite3";
import { SallyportError } from "../errors.js";
import { damaged } from "./failure.js";

/** "Sall": tells our database from another program's. */
export const APPLICATION_ID: number = 0x53616c6c;

/** Step N takes format N to N + 1. A released step is never edited. */
export const MIGRATIONS: readonly string[] = [
  `
  CREATE TABLE journal (seq INTEGER PRIMARY KEY, hash TEXT NOT NULL, body TEXT NOT NULL) STRICT;
  CREATE TABLE views (digest TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;
  CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
  CREATE TABLE owners (
    workspace TEXT NOT NULL, owner TEXT NOT NULL,
    mapped INTEGER NOT NULL, generation INTEGER NOT NULL, instance TEXT,
    PRIMARY KEY (workspace, owner)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX owners_with_instance ON owners (workspace, owner) WHERE instance IS NOT NULL;
  CREATE TABLE entries (
    id TEXT PRIMARY KEY, workspace TEXT NOT NULL, owner TEXT, lease TEXT NOT NULL,
    sandboxed INTEGER NOT NULL, background INTEGER NOT NULL, waived INTEGER NOT NULL DEFAULT 0,
    root TEXT, ending TEXT
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE jobs (
    id TEXT PRIMARY KEY, workspace TEXT NOT NULL, owner TEXT, description TEXT NOT NULL,
    stdin INTEGER NOT NULL, inputs INTEGER NOT NULL, outcome TEXT, endedAtMs INTEGER, endedSeq INTEGER
  ) STRICT;
  CREATE INDEX jobs_by_end ON jobs (workspace, endedSeq);
  CREATE TABLE queue (
    place INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,
    workspace TEXT NOT NULL, owner TEXT NOT NULL, lease TEXT NOT NULL
  ) STRICT;
  CREATE INDEX queue_by_owner ON queue (workspace, owner, place);
  CREATE TABLE approvals (
    id TEXT PRIMARY KEY, digest TEXT NOT NULL, workspace TEXT NOT NULL, owner TEXT,
    state TEXT NOT NULL, once INTEGER NOT NULL, expiresAtMs INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX approvals_by_digest ON approvals (digest);
  `,
  // The journal also gains records of changes and undos, which format 1 would take for damage.
  `
  CREATE TABLE grants (id TEXT PRIMARY KEY, workspace TEXT NOT NULL, body TEXT NOT NULL) STRICT;
  CREATE TABLE request_keys (
    key TEXT PRIMARY KEY, request TEXT NOT NULL, id TEXT NOT NULL, lease TEXT NOT NULL,
    atMs INTEGER NOT NULL, bytes INTEGER NOT NULL, result TEXT, output TEXT
  ) STRICT;
  CREATE INDEX request_keys_by_age ON request_keys (atMs);
  CREATE INDEX request_keys_with_output ON request_keys (atMs, bytes) WHERE bytes > 0;
  `,
];

/** The database's format, 0 if it is empty. It only reads, so what it refuses stays untouched. */
export function formatOf(database: Database, newest: number = MIGRATIONS.length): number {
  // One statement, so that another process's migration cannot fall between the three.
  const marks = database
    .prepare(
      `SELECT user_version AS format, application_id AS application, (SELECT count(*) FROM sqlite_schema) AS tables
       FROM pragma_user_version, pragma_application_id`,
    )
    .get() as Marks;
  requireKnownFormat(database.name, marks, newest);
  return marks.format;
}

interface Marks {
  readonly format: number;
  readonly application: number;
  readonly tables: number;
}

export function requireKnownFormat(
  file: string,
  { format, application, tables }: Marks,
  newest: number = MIGRATIONS.length,
): void {
  // A header that was overwritten has a high number too.
  if (format > newest && [0, APPLICATION_ID].includes(application)) {
    const message = `${file} has format ${format}, and this Sallyport reads up to ${newest}. Upgrade Sallyport.`;
    throw new SallyportError("state-newer", message);
  }
  if (format > 0 ? application !== APPLICATION_ID : format < 0 || tables > 0) {
    throw damaged(`${file} is not a Sallyport database.`);
  }
}

/** All steps or none. */
export function migrate(database: Database, migrations: readonly string[] = MIGRATIONS): void {
  database
    .transaction(() => {
      for (const step of migrations.slice(formatOf(database, migrations.length))) database.exec(step);
      database.pragma(`application_id = ${APPLICATION_ID}`);
      database.pragma(`user_version = ${migrations.length}`);
    })
    .immediate();
}
