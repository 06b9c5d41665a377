import { type ChildProcessWithoutNullStreams, execFile, spawn } from "node:child_process";
import { parse } from "node:path";
import type { EngineName } from "../../policy/types.js";

export const CALL_TIMEOUT_MS: number = 60_000;

/** All that it takes to reach the same engine from any process. */
export interface Engine {
  readonly name: EngineName;
  readonly program: string;
  /** The client's whole environment. */
  readonly variables: Readonly<Record<string, string>>;
}

/** By these, containers are found again. `gate` is never on a holder, which outlasts its gate. */
export type Label = `sallyport.${"entry" | "instance" | "gate"}=${string}`;

/** Gives what the client printed. If it fails, the error holds its complaint. */
export function call(engine: Engine, words: readonly string[]): Promise<string> {
  const options = { ...optionsOf(engine), timeout: CALL_TIMEOUT_MS, killSignal: "SIGKILL" } as const;
  return new Promise((resolve, reject) => {
    execFile(engine.program, words, options, (error, stdout, stderr) => {
      if (error === null) resolve(stdout.trim());
      else reject(new Error(lastWords(stderr) || `${engine.name} ended with ${error.signal ?? error.code}`));
    }).stdin?.end();
  });
}

/** In a session of its own, so that Ctrl-C reaches a command only through its gate. */
export function attach(engine: Engine, words: readonly string[]): ChildProcessWithoutNullStreams {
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

/** Podman's monitor may leave files in its working directory. */
function optionsOf({ program, variables }: Engine): {
  env: Engine["variables"];
  cwd: string;
  windowsHide: true;
} {
  return { env: variables, cwd: parse(program).root, windowsHide: true };
}
