// The tables of a fleet's journal, and who may do what with them.
import { SallyportError } from "../../errors.js";
import { type FleetDatabase, SQLSTATE, sqlStateOf } from "./database.js";
import { GATE_NAME } from "./options.js";

const FORMAT: number = 1;
/** "Sall", as in a state folder's database. */
const SETUP_LOCK: number = 0x53616c6c;
const MAX_BODY_BYTES: number = 64 * 1024 ** 2;

/** By table: the columns that a writer gives, and those of its own gates that it may read. */
const WRITER: Readonly<Record<string, { readonly gives: string; readonly reads: string }>> = {
  sallyport_gates: { gives: "gate, name", reads: "gate, name, login" },
  sallyport_chains: {
    gives: "gate, chain, after_seq, after_hash, carried",
    reads: "gate, chain, after_seq, after_hash",
  },
  sallyport_records: { gives: "gate, chain, seq, hash, body", reads: "gate, chain, seq, hash" },
  sallyport_documents: { gives: "gate, kind, digest, body", reads: "gate, kind, digest" },
  sallyport_conflicts: { gives: "gate, kind, seq", reads: "gate" },
};
const TABLES: string = ["sallyport_format", ...Object.keys(WRITER)].join(", ");

/** `schema` is quoted. A released format is never edited. */
function definition(schema: string): string {
  const gate = "gate uuid NOT NULL REFERENCES sallyport_gates ON DELETE CASCADE";
  const body = `body text NOT NULL CHECK (octet_length(body) <= ${MAX_BODY_BYTES})`;
  return `
  CREATE TABLE sallyport_format (version integer NOT NULL);
  INSERT INTO sallyport_format VALUES (${FORMAT});
  CREATE TABLE sallyport_gates (
    gate uuid PRIMARY KEY, name text CHECK (name ~ '${GATE_NAME.source}'),
    login name NOT NULL DEFAULT session_user,
    added_at timestamptz NOT NULL DEFAULT now(), acknowledged_at timestamptz
  );
  CREATE TABLE sallyport_chains (
    ${gate}, chain integer NOT NULL CHECK (chain > 0),
    after_seq bigint NOT NULL CHECK (after_seq BETWEEN 0 AND 1e15),
    after_hash text CHECK (after_hash ~ '^[0-9a-f]{64}$'),
    carried json NOT NULL CHECK (octet_length(carried::text) <= ${MAX_BODY_BYTES}),
    added_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (gate, chain)
  );
  CREATE TABLE sallyport_records (
    gate uuid NOT NULL, chain integer NOT NULL, seq bigint NOT NULL,
    added_at timestamptz NOT NULL DEFAULT now(), hash text NOT NULL CHECK (octet_length(hash) = 64), ${body},
    PRIMARY KEY (gate, chain, seq), FOREIGN KEY (gate, chain) REFERENCES sallyport_chains ON DELETE CASCADE
  );
  CREATE TABLE sallyport_documents (
    ${gate}, kind text NOT NULL CHECK (kind IN ('policy', 'view')), digest text NOT NULL, ${body},
    PRIMARY KEY (gate, kind, digest)
  );
  CREATE TABLE sallyport_conflicts (
    ${gate}, kind text NOT NULL CHECK (kind IN ('rewritten', 'cut', 'broken')), seq bigint NOT NULL,
    added_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (gate, kind, seq)
  );

  CREATE FUNCTION sallyport_check_link() RETURNS trigger LANGUAGE plpgsql
  SET search_path = pg_catalog, ${schema}, pg_temp AS $$
  DECLARE previous text;
  BEGIN
    SELECT hash INTO previous FROM sallyport_records
      WHERE gate = NEW.gate AND chain = NEW.chain AND seq = NEW.seq - 1;
    IF NOT FOUND THEN
      SELECT after_hash INTO previous FROM sallyport_chains
        WHERE gate = NEW.gate AND chain = NEW.chain AND after_seq = NEW.seq - 1;
      IF NOT FOUND THEN
        RAISE check_violation USING MESSAGE = format('record %s follows no record of this login', NEW.seq);
      END IF;
    END IF;
    -- A chain with no after_hash begins with a record that cannot be checked. Verifying reports it.
    IF previous IS NOT NULL AND NEW.hash <> encode(sha256(convert_to(
      previous || chr(10) || NEW.seq || chr(10) || NEW.body, 'UTF8')), 'hex') THEN
      RAISE check_violation USING MESSAGE = format('record %s does not match its hash', NEW.seq);
    END IF;
    -- A gate may prune what was acknowledged, so that must survive a crash.
    IF current_setting('synchronous_commit') = 'off' THEN SET LOCAL synchronous_commit = 'local'; END IF;
    RETURN NEW;
  END $$;
  CREATE TRIGGER check_link BEFORE INSERT ON sallyport_records
    FOR EACH ROW EXECUTE FUNCTION sallyport_check_link();
  ${Object.keys(WRITER).map(rowSecurity).join("")}
  REVOKE ALL ON ${TABLES} FROM PUBLIC;`;
}

/** Whoever may read records' bodies is a reader, and sees every gate. Any other login sees only its own. */
function rowSecurity(table: string): string {
  const isReader = "(SELECT has_column_privilege('sallyport_records'::regclass, 'body', 'SELECT'))";
  const isOwn =
    table === "sallyport_gates"
      ? "login = session_user"
      : `(SELECT login FROM sallyport_gates own WHERE own.gate = ${table}.gate) = session_user`;
  return `
  ALTER TABLE ${table} ENABLE ROW LEVEL SECURITY;
  CREATE POLICY reads ON ${table} FOR SELECT USING (${isReader} OR ${isOwn});
  CREATE POLICY appends ON ${table} FOR INSERT WITH CHECK (${isOwn});`;
}

/** Whether the tables are there. It only reads, so a newer format stays untouched. */
export async function hasTables(database: FleetDatabase): Promise<boolean> {
  let version: number | undefined;
  try {
    version = (await database.get<{ version: number }>("SELECT version FROM sallyport_format"))?.version;
  } catch (error) {
    if (sqlStateOf(error) === SQLSTATE.noTable) return false;
    throw error;
  }
  if (version === FORMAT) return true;
  const found = `The database at ${database.place} has format ${version ?? "none"}`;
  const advice = (version ?? 0) > FORMAT ? " Upgrade Sallyport." : "";
  throw new SallyportError("fleet-unusable", `${found}, and this Sallyport knows ${FORMAT}.${advice}`);
}

/** Many may try at once. */
export async function ensureTables(database: FleetDatabase): Promise<void> {
  if (await hasTables(database)) return;
  const { schema, encoding } = await settingsOf(database);
  if (!["UTF8", "SQL_ASCII"].includes(encoding)) {
    const message = `The database at ${database.place} has the encoding ${encoding}, and records need UTF8.`;
    throw new SallyportError("fleet-unusable", message);
  }
  try {
    await database.all(`SELECT pg_advisory_xact_lock(${SETUP_LOCK}); ${definition(schema)}`);
  } catch (error) {
    if (await hasTables(database).catch(() => false)) return;
    if (sqlStateOf(error) !== SQLSTATE.denied) throw error;
    const message = `The database at ${database.place} has no journal on this login's search path, and the login may not create tables there.`;
    const advice = "Run `sallyport audit setup` as its owner, or add the tables' schema to that path.";
    throw new SallyportError("fleet-unusable", `${message} ${advice}`);
  }
}

/** Makes the roles that are missing, with no login, and gives each exactly its rights. */
export async function grantRoles(
  database: FleetDatabase,
  writerName: string,
  readerName: string,
): Promise<void> {
  const [writer, reader] = [database.quoted(writerName), database.quoted(readerName)];
  const found = await database.get<{ owner: string; isOurs: boolean }>(
    `SELECT pg_get_userbyid(relowner) AS owner, pg_has_role(relowner, 'USAGE') AS "isOurs"
     FROM pg_class WHERE oid = 'sallyport_records'::regclass`,
  );
  // PostgreSQL would only warn, and grant nothing.
  if (!found?.isOurs)
    throw new SallyportError(
      "fleet-unusable",
      `Only ${found?.owner}, who owns the tables, can set up roles.`,
    );
  const roles = await database.all<{ name: string; isBound: boolean }>(
    `SELECT rolname AS name, NOT (rolbypassrls OR pg_has_role(oid, $2::name, 'MEMBER')) AS "isBound"
     FROM pg_roles WHERE rolname = ANY($1)`,
    [writerName, readerName],
    found.owner,
  );
  const unbound = roles.find(({ isBound }) => !isBound);
  if (unbound !== undefined) {
    const message = `The role ${unbound.name} owns the tables or bypasses their rules, so it cannot be limited.`;
    throw new SallyportError("invalid-options", message);
  }
  const missing = [writerName, readerName].filter((name) => !roles.some((role) => role.name === name));
  const { schema } = await settingsOf(database);
  const statements = [
    `SELECT pg_advisory_xact_lock(${SETUP_LOCK})`,
    ...missing.map((name) => `CREATE ROLE ${database.quoted(name)} NOLOGIN`),
    `REVOKE ALL ON ${TABLES} FROM ${writer}, ${reader}`,
    `GRANT USAGE ON SCHEMA ${schema} TO ${writer}, ${reader}`,
    `GRANT SELECT ON ${TABLES} TO ${reader}`,
    `GRANT SELECT ON sallyport_format TO ${writer}`,
    ...Object.entries(WRITER).map(
      ([table, { gives, reads }]) => `GRANT INSERT (${gives}), SELECT (${reads}) ON ${table} TO ${writer}`,
    ),
  ];
  await database.all(statements.join(";"));
}

async function settingsOf(database: FleetDatabase): Promise<{ schema: string; encoding: string }> {
  const found = await database.get<{ schema: string | null; encoding: string }>(
    "SELECT current_schema() AS schema, current_setting('server_encoding') AS encoding",
  );
  return { schema: database.quoted(found?.schema ?? "public"), encoding: found?.encoding ?? "" };
}
