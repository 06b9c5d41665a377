import type { Command } from "commander";
import type { Gate, Request, RunResult } from "../../gate/types.js";
import { exitStatusOf } from "../exit-status.js";
import { Interruption } from "../interruption.js";
import { parseDurationMs } from "../options.js";
import { printJson, warnOf } from "../output.js";
import { terminalApprover } from "../prompt.js";
import { addRequestOptions, type RequestOptions, requestFrom } from "../request.js";
import { forwardableStdin, relay } from "../streams.js";
import { withGate } from "../with-gate.js";

interface RunOptions extends RequestOptions {
  readonly wait?: true;
  readonly timeout?: number;
}

const HELP: string = `
Exit status: the command's own; 124 timed out; 125 Sallyport's own error;
126 refused; 127 no such program; 128 + the signal when killed.

Examples:
  sallyport run -- npm test
  sallyport run --timeout 30s -c 'make 2>&1 | tail'
  sallyport run --owner agent-1 --wait --json -- git status`;

export function define(command: Command): void {
  addRequestOptions(command)
    .description("run a command in the sandbox, if the policy admits it")
    .option("--wait", "queue behind the owner's running command")
    .option("--timeout <duration>", "end the command after this long, such as 30s or 10m", parseDurationMs)
    .addHelpText("after", HELP)
    .action(run);
}

async function run(argv: string[], options: RunOptions): Promise<void> {
  const asked = { ...requestFrom(argv, options), wait: options.wait, timeoutMs: options.timeout };
  const interruption = new Interruption();
  const stdin = forwardableStdin();
  const request = { ...asked, stdin, signal: interruption.signal };
  try {
    const result = await withGate({ ...options, onAsk: stdin && terminalApprover() }, (gate) =>
      options.json ? gate.run(request) : stream(gate, request),
    );
    if (options.json) printJson(result);
    else for (const explained of [result, ...result.notices]) warnOf(explained);
    process.exitCode = exitStatusOf(result, interruption.received);
  } finally {
    // Input that the command never read must not keep us waiting.
    stdin?.destroy();
  }
}

async function stream(gate: Gate, request: Request): Promise<RunResult> {
  const { result, stdout, stderr } = await gate.start(request);
  await Promise.all([relay(stdout, process.stdout), relay(stderr, process.stderr)]);
  return result;
}
