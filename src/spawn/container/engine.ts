import { execFile, spawn } from "node:child_process";
import type { EventEmitter } from "node:events";
import { dirname, parse } from "node:path";
import type { Readable, Writable } from "node:stream";
import { IS_WINDOWS } from "../../platform.js";
import type { EngineName } from "../../policy/types.js";
import { JobChild } from "../windows/job-child.js";

export const CALL_TIMEOUT_MS: number = 60_000;
/** As much as `execFile` takes. */
const MAX_ANSWER_CHARACTERS: number = 1024 * 1024;

/** All that it takes to reach the same engine from any process. */
export interface Engine {
  readonly name: EngineName;
  readonly program: string;
  /** The client's whole environment. */
  readonly variables: Readonly<Record<string, string>>;
}

/** Containers are found by label, since they outlive their clients. `gate` is never on a holder, which outlasts its gate. */
export type Label = `sallyport.${"entry" | "instance" | "gate"}=${string}`;

/** What is used of a `ChildProcess`. */
export interface Attached extends EventEmitter {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  kill(signal: "SIGKILL"): void;
}

/** Gives what the client printed. If it fails, the error holds its complaint. */
export function call(engine: Engine, words: readonly string[]): Promise<string> {
  if (IS_WINDOWS) return callAttached(engine, words);
  const options = { ...optionsOf(engine), timeout: CALL_TIMEOUT_MS, killSignal: "SIGKILL" } as const;
  return new Promise((resolve, reject) => {
    execFile(engine.program, words, options, (error, stdout, stderr) => {
      if (error === null) resolve(stdout.trim());
      else reject(new Error(lastWords(stderr) || `${engine.name} ended with ${error.signal ?? error.code}`));
    }).stdin?.end();
  });
}

/** In a session of its own, so that Ctrl-C reaches a command only through its gate. */
export function attach(engine: Engine, words: readonly string[]): Attached {
  if (IS_WINDOWS)
    return new JobChild(engine.program, words, {
      cwd: dirname(engine.program),
      environment: engine.variables,
    });
  return spawn(engine.program, words, { ...optionsOf(engine), detached: true });
}

/** Kills and removes. It rejects unless the engine then lists no such container. */
export async function removeLabelled(engine: Engine, label: Label): Promise<void> {
  const list = async (): Promise<string[]> =>
    (await call(engine, ["ps", "--all", "--quiet", "--filter", `label=${label}`])).match(/\w+/g) ?? [];
  const atOnce = engine.name === "podman" ? ["--time", "0", "--depend", "--ignore"] : [];
  let complaint: unknown = null;
  // A container that is removing itself makes `rm` fail, and is listed a little longer.
  for (let tries = 0; tries < 5; tries++) {
    const ids = await list();
    if (ids.length === 0) return;
    complaint = await call(engine, ["rm", "--force", "--volumes", ...atOnce, ...ids]).catch((error) => error);
  }
  throw new Error(`${engine.name} did not remove the containers labelled ${label}`, { cause: complaint });
}

export function lastWords(stderr: string): string {
  const lines = stderr.split("\n").filter((line) => line.trim() !== "" && !/^(See|Run) '/.test(line));
  return (lines.at(-1) ?? "").trim().replace(/\.$/, "").slice(0, 500);
}

function callAttached(engine: Engine, words: readonly string[]): Promise<string> {
  const child = attach(engine, words);
  const deadline = setTimeout(() => child.kill("SIGKILL"), CALL_TIMEOUT_MS);
  const said = { stdout: "", stderr: "" };
  let isTooLong = false;
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text: string) => {
      isTooLong ||= said[name].length + text.length > MAX_ANSWER_CHARACTERS;
      if (isTooLong) child.kill("SIGKILL");
      else said[name] += text;
    });
  }
  child.stdin.end();
  return new Promise<string>((resolve, reject) => {
    child.once("error", reject).once("close", (code: number | null) => {
      if (isTooLong) reject(new Error(`${engine.name} printed too much`));
      else if (code === 0) resolve(said.stdout.trim());
      else reject(new Error(lastWords(said.stderr) || `${engine.name} ended with ${code ?? "a kill"}`));
    });
  }).finally(() => clearTimeout(deadline));
}

/** Podman's monitor may leave files in its working directory. */
function optionsOf({ program, variables }: Engine): {
  env: Engine["variables"];
  cwd: string;
  windowsHide: true;
} {
  return { env: variables, cwd: parse(program).root, windowsHide: true };
}
