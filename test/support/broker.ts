import { chmodSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { currentUser, type Identity, identities } from "./identities.js";
import { cliArgv, type Running, runProgram } from "./run.js";
import { type Scratch, scratch } from "./scratch.js";
import { waitFor } from "./wait.js";

/** For `describe.skipIf(lacksUids)`: only root can become other UIDs. */
export const lacksUids: boolean = currentUser.uid !== 0;

/** Root, and an unprivileged UID. */
export const operators: readonly Identity[] = identities;
export const brokerUser: Identity = numeric("the broker's UID", 54322);
export const stranger: Identity = numeric("a stranger", 54323);

export interface BrokerOptions {
  /** Default: both `operators`. */
  readonly allow?: readonly number[];
  /** Default: 0666. `null` leaves the flag out. */
  readonly mode?: string | null;
  /** Default: new folders. Give an earlier broker's to start at the same socket. */
  readonly where?: Scratch;
  /** What goes before the broker's argv. */
  readonly through?: readonly string[];
}

export interface TestBroker {
  /** Its own folders, which others may enter. Its state folder is `where.state`. */
  readonly where: Scratch;
  readonly socket: string;
  readonly pid: number;
  readonly running: Running;
  /** The value of `broker` in an object policy. */
  readonly address: { readonly socket: string; readonly uid: number };
  /** The same, as the section of a policy file. */
  readonly toml: string;
}

/** Starts the built broker as `brokerUser`, and waits until it listens. It is stopped when the test ends. */
export async function startBroker(options: BrokerOptions = {}): Promise<TestBroker> {
  const { allow = operators.map(({ uid }) => uid), mode = "0666", through = [] } = options;
  const where = options.where ?? sharedScratch(brokerUser, 0o755);
  const socket = join(where.root, "broker.sock");
  const running = runProgram(where, [
    ...through,
    ...cliArgv(where),
    ...["broker", "--state", where.state, "--socket", socket],
    ...(mode === null ? [] : ["--socket-mode", mode]),
    ...allow.flatMap((uid) => ["--allow-uid", String(uid)]),
  ]);
  onTestFinished(async () => {
    running.child.kill("SIGTERM");
    await running;
  });
  let hasEnded = false;
  void running.finally(() => {
    hasEnded = true;
  });
  await waitFor(() => hasEnded || running.stderrSoFar().includes("is listening at"));
  if (!running.stderrSoFar().includes("The broker is listening")) throw new Error((await running).stderr);
  const { uid } = where.identity;
  const toml = `[broker]\nsocket = ${JSON.stringify(socket)}\nuid = ${uid}\n`;
  return { where, socket, pid: running.child.pid as number, running, address: { socket, uid }, toml };
}

/** A scratch that other UIDs may enter, and by default with a workspace that they may write. */
export function sharedScratch(identity: Identity, workspaceMode: number = 0o777): Scratch {
  const where = scratch(identity);
  chmodSync(where.root, 0o755);
  chmodSync(where.workspace, workspaceMode);
  return where;
}

function numeric(name: string, id: number): Identity {
  const prefix = ["setpriv", `--reuid=${id}`, `--regid=${id}`, "--clear-groups", "--"];
  return { name, uid: id, gid: id, prefix };
}
