// A real PostgreSQL in a folder of its own. It needs no test runner, so benchmarks can use it too.
import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import pg from "pg";

/** `nobody`: the server refuses root, and `initdb` wants a UID that has a name. */
const NOBODY = 65534;
const START_TIMEOUT_MS = 60_000;
const SIGNALS = { fast: "SIGINT", immediate: "SIGQUIT" };

export const PASSWORD = "pg-secret-4f9a";

/**
 * Starts a server with the superuser `admin`. Every TCP login needs its password. Options:
 * - `host`, `port`: where it listens. Default: a free port of 127.0.0.1.
 * - `prefix`: what goes before each of its programs, such as an `nsenter`. It must end by executing them.
 * - `settings`: for postgresql.conf. `fsync` is off unless it is given here.
 * `sql` goes through a Unix socket, so it also reaches a server in another network namespace.
 */
export async function startPostgres({ host = "127.0.0.1", port = 0, prefix = [], settings = {} } = {}) {
  const root = mkdtempSync(join(tmpdir(), "sallyport-pg-"));
  const [data, isRoot, bin] = [join(root, "data"), process.getuid() === 0, programsFolder()];
  const listening = port || (await freePort());
  const user = isRoot ? [`--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups"] : [];
  const argvOf = (program, ...args) => {
    const named = program === "initdb" && !isRoot ? ["unshare", `--map-user=${NOBODY}`] : [];
    // The server must not outlive a test process that was killed.
    const [first, ...rest] = [
      ...prefix,
      ...named,
      "setpriv",
      ...user,
      "--pdeathsig=QUIT",
      join(bin, program),
      ...args,
    ];
    return [first, rest, { cwd: root, env: { PATH: process.env.PATH, LC_ALL: "C" } }];
  };
  let [child, log, databases]: [ChildProcess | undefined, string, number] = [undefined, "", 0];

  const sql = async (text, values = [], database = "postgres") => {
    const client = new pg.Client({ host: root, port: listening, user: "admin", database }).on(
      "error",
      () => {},
    );
    await client.connect();
    return (await client.query(text, values).finally(() => client.end())).rows;
  };
  const isRunning = () => child !== undefined && child.exitCode === null && child.signalCode === null;
  const start = async () => {
    const all = {
      listen_addresses: host,
      port: listening,
      unix_socket_directories: root,
      fsync: "off",
      jit: "off",
    };
    const flags = Object.entries({ ...all, ...settings }).map(([name, value]) => `--${name}=${value}`);
    const [program, args, options] = argvOf("postgres", "-D", data, ...flags);
    child = spawn(program, args, { ...options, stdio: ["ignore", "ignore", "pipe"] });
    child.stderr.on("data", (text) => {
      log = (log + text).slice(-20_000);
    });
    for (
      const deadline = performance.now() + START_TIMEOUT_MS;
      !(await sql("SELECT 1").catch(() => false));
    ) {
      if (!isRunning() || performance.now() > deadline) throw new Error(`PostgreSQL did not start:\n${log}`);
      await sleep(25);
    }
  };
  /** `immediate` is a crash: the next start recovers from the write-ahead log. */
  const stop = async (mode: keyof typeof SIGNALS = "fast") => {
    if (isRunning()) await Promise.all([once(child, "exit"), child.kill(SIGNALS[mode])]);
  };
  const remove = async () => {
    await stop("immediate");
    rmSync(root, { recursive: true, force: true });
  };
  const url = (database = "postgres", login = "admin") =>
    `postgres://${login}:${PASSWORD}@${host}:${listening}/${database}`;

  try {
    if (isRoot) chownSync(root, NOBODY, NOBODY);
    const flags = ["--username=admin", "--encoding=UTF8", "--no-sync", "--wal-segsize=1"];
    await promisify(execFile)(...argvOf("initdb", "-D", data, "--auth=trust", ...flags));
    writeFileSync(join(data, "pg_hba.conf"), "local all all trust\nhost all all all scram-sha-256\n");
    await start();
    await sql(`ALTER ROLE admin PASSWORD '${PASSWORD}'`);
  } catch (error) {
    await remove();
    throw error;
  }
  return {
    root,
    host,
    port: listening,
    url,
    sql,
    start,
    stop,
    remove,
    pid: () => child.pid,
    log: () => log,
    async restart(mode: keyof typeof SIGNALS = "fast") {
      await stop(mode);
      await start();
    },
    /** An empty database. `more` ends the statement, as `OWNER name` does. */
    async createDatabase(more = "") {
      const name = `fleet_${++databases}`;
      await sql(`CREATE DATABASE ${name} ${more}`);
      return {
        name,
        url: (login = "admin") => url(name, login),
        sql: (text, values = []) => sql(text, values, name),
      };
    },
    /** It has `PASSWORD`. `more` ends the statement, as `IN ROLE name` does. */
    createLogin: (name, more = "") => sql(`CREATE ROLE ${name} LOGIN PASSWORD '${PASSWORD}' ${more}`),
  };
}

/** The newest that Debian's packages have installed, or else that scripts/setup.sh has unpacked. */
function programsFolder() {
  const unpacked = "/opt/sallyport-postgresql";
  const folders = ["", unpacked]
    .map((root) => `${root}/usr/lib/postgresql`)
    .filter(existsSync)
    .flatMap((folder) =>
      readdirSync(folder)
        .sort((one, other) => Number(other) - Number(one))
        .map((version) => join(folder, version, "bin")),
    );
  const found = [...folders, ...process.env.PATH.split(":")].find((folder) =>
    existsSync(join(folder, "initdb")),
  );
  if (found === undefined) throw new Error("There is no PostgreSQL server. Run `scripts/setup.sh --tests`.");
  return found;
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}
