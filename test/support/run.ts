import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { delimiter, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { onTestFinished } from "vitest";
import { installationFor } from "./installation.js";
import type { Scratch } from "./scratch.js";

export interface Options {
  /** Added to a small environment whose HOME is the scratch home. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** Default: the workspace. */
  readonly cwd?: string;
  /** What to send before closing stdin. `null` leaves it open. */
  readonly stdin?: string | Uint8Array | null;
}

export interface Finished {
  readonly exitCode: number | null;
  readonly signal: NodeJS.Signals | null;
  readonly stdout: string;
  readonly stderr: string;
}

/** Await it for the outcome, or watch it while it runs. It is killed when the test ends. */
export interface Running extends Promise<Finished> {
  readonly child: ChildProcessWithoutNullStreams;
  stdoutSoFar(): string;
  stderrSoFar(): string;
}

/** Runs the built CLI in the workspace. `--state` goes in after the subcommand, `args[0]`. */
export function runCli(where: Scratch, args: readonly string[], options: Options = {}): Running {
  const [subcommand = "", ...rest] = args;
  return runProgram(where, [...cliArgv(where), subcommand, "--state", where.state, ...rest], options);
}

export function cliArgv(where: Scratch): string[] {
  const { node, root } = installationFor(where.identity);
  return [node, join(root, "dist/bundle/cli/main.js")];
}

/**
 * Runs an ES module. It has `openGate` from the built package, the scratch paths `workspace`, `state`,
 * `home` and `outside`, the URL `dist` (for other built files), and `print(value)`, which writes a JSON line.
 */
export function runScript(where: Scratch, source: string, options: Options = {}): Running {
  const { node, root } = installationFor(where.identity);
  const dist = pathToFileURL(join(root, "dist/")).href;
  const { workspace, state, home, outside } = where;
  const prelude = `import { openGate } from ${JSON.stringify(`${dist}index.js`)};
const { workspace, state, home, outside, dist } = ${JSON.stringify({ workspace, state, home, outside, dist })};
const print = (value) => console.log(JSON.stringify(value));`;
  return runProgram(where, [node, "--input-type=module", "--eval", `${prelude}\n${source}`], options);
}

/** What a script that must succeed gave to its last `print`. */
export async function scriptValue<Value = unknown>(
  where: Scratch,
  source: string,
  options: Options = {},
): Promise<Value> {
  const { exitCode, signal, stdout, stderr } = await runScript(where, source, options);
  if (exitCode !== 0) throw new Error(`The script ended with ${signal ?? exitCode}:\n${stderr}`);
  return JSON.parse(stdout.trimEnd().split("\n").at(-1) ?? "");
}

/** Runs any program, unconfined, as the scratch's identity. Call inside a test. */
export function runProgram(where: Scratch, argv: readonly string[], options: Options = {}): Running {
  const [program = "", ...args] = [...where.identity.prefix, ...argv];
  const env = { ...environmentOf(where), ...options.env };
  const child = spawn(program, args, { cwd: options.cwd ?? where.workspace, env });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text: string) => {
      output[name] += text;
    });
  }
  // The program need not read its input.
  child.stdin.on("error", () => {});
  if (options.stdin !== null) child.stdin.end(options.stdin);
  const finished = new Promise<Finished>((resolve, reject) => {
    child.on("error", reject).on("close", (exitCode, signal) => resolve({ exitCode, signal, ...output }));
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  return Object.assign(finished, {
    child,
    stdoutSoFar: () => output.stdout,
    stderrSoFar: () => output.stderr,
  });
}

function environmentOf(where: Scratch): Record<string, string> {
  const nodeFolder = dirname(installationFor(where.identity).node);
  const folders = [nodeFolder, "/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"];
  return { HOME: where.home, LANG: "C.UTF-8", PATH: [...new Set(folders)].join(delimiter) };
}
