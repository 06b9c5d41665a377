// A real `sallyport serve`, from the built CLI.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import Database from "better-sqlite3";
import { onTestFinished } from "vitest";
import { Tokens } from "../../src/service/tokens.js";
import { cliArgv, currentUser, type Scratch, scratch, waitFor } from "../support/index.js";

export const ASKS_ABOUT_TOUCH = `default = "allow"
[[rule]]
id = "touch"
command = ["touch"]
decision = "ask"
[[rule]]
id = "wget"
command = ["wget"]
decision = "deny"
`;

/** Gives the secret. */
export function makeToken(where: Scratch, name: string, role = "agent", owners: string[] = []): string {
  const secret = new Tokens(join(where.state, "tokens")).create({ name, role, owners });
  where.own();
  return secret;
}

/** For `beforeAll`: the caller calls `stop`. It listens on a free port of loopback, unless `args` say otherwise. */
export async function lastingService(where: Scratch, args: string[] = [], env = {}) {
  const listen = args.includes("--listen") ? [] : ["--listen", "127.0.0.1:0"];
  const words = ["serve", "--json", "--state", where.state, ...listen, ...args];
  const [program, ...rest] = [...where.identity.prefix, ...cliArgv(where), ...words];
  const child = spawn(program, rest, {
    cwd: where.workspace,
    env: { HOME: where.home, LANG: "C.UTF-8", PATH: "/usr/local/bin:/usr/bin:/bin", ...env },
  });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].on("data", (chunk) => {
      output[name] += chunk;
    });
  }
  const exited = once(child, "exit");
  await waitFor(() => output.stdout.includes("\n") || child.exitCode !== null, 50_000);
  const { url } = JSON.parse(output.stdout || "{}");
  if (url === undefined) throw new Error(`The service did not start: ${output.stdout}${output.stderr}`);

  /** Gives the status, the headers and the parsed body. With a body it is a POST. */
  async function call(token: string, path: string, body?: unknown, headers = {}) {
    const response = await fetch(url + path, {
      method: body === undefined ? "GET" : "POST",
      headers: { authorization: `Bearer ${token}`, ...headers },
      body:
        body === undefined || typeof body === "string" || body instanceof Uint8Array
          ? body
          : JSON.stringify(body),
    });
    const text = await response.text();
    const lines = text.split("\n").filter(Boolean);
    const isStream = response.headers.get("content-type") === "application/x-ndjson";
    const parsed = isStream ? lines.map((line) => JSON.parse(line)) : JSON.parse(text);
    return { status: response.status, headers: response.headers, body: parsed, text };
  }
  async function stop(signal: NodeJS.Signals = "SIGKILL") {
    child.kill(signal);
    return (await exited)[0];
  }
  return { url: url as string, child, exited, call, stop, stderr: () => output.stderr };
}

/** Call inside a test: it is killed when that ends. */
export async function service(where: Scratch, args: string[] = [], env = {}) {
  const started = await lastingService(where, args, env);
  onTestFinished(() => started.stop().then(() => {}));
  return started;
}

/** A certificate for localhost and 127.0.0.1, which is its own authority. */
export function certificate(where: Scratch, folder: string = where.outside) {
  const [cert, key] = [join(folder, "gate.crt"), join(folder, "gate.key")];
  const words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost";
  const names = "subjectAltName=DNS:localhost,IP:127.0.0.1";
  execFileSync("openssl", [...words.split(" "), "-addext", names, "-out", cert, "-keyout", key], {
    stdio: "pipe",
  });
  where.own();
  return { cert, key, args: ["--tls-cert", cert, "--tls-key", key] };
}

/** Call inside a test: a scratch workspace under `policy`, its service, and a token of each role. */
export async function served({
  policy = ASKS_ABOUT_TOUCH,
  identity = currentUser,
  args = [] as string[],
} = {}) {
  const where = scratch(identity);
  const all = ["--policy", where.write("../policy.toml", policy), ...args];
  const [agent, approver] = [makeToken(where, "agent"), makeToken(where, "ada", "approver")];
  return { where, agent, approver, again: () => service(where, all), ...(await service(where, all)) };
}

export function recordsOf(where: Scratch) {
  const database = new Database(join(where.state, "state.db"), { readonly: true });
  const bodies = database.prepare("SELECT body FROM journal ORDER BY seq").pluck().all();
  database.close();
  return bodies.map((body) => JSON.parse(body));
}
