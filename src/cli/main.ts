#!/usr/bin/env node
import { Command } from "commander";
import { VERSION } from "../version.js";
import { blockOnFailure } from "./blocking.js";
import { reportFailure, usageError } from "./failure.js";
import { addCommonOptions } from "./options.js";
import { watchOutput } from "./output.js";

type Loader = () => Promise<{ HELP: string; define(command: Command): void }>;

/** In the order of `--help`. Each file keeps its heavy imports inside its action. */
const SUBCOMMANDS: ReadonlyMap<string, Loader> = new Map<string, Loader>([
  ["run", () => import("./commands/run.js")],
  ["check", () => import("./commands/check.js")],
  ["changes", () => import("./commands/changes.js")],
  ["undo", () => import("./commands/undo.js")],
  ["held", () => import("./commands/held.js")],
  ["accept", () => import("./commands/accept.js")],
  ["discard", () => import("./commands/discard.js")],
  ["init", () => import("./commands/init.js")],
  ["trust", () => import("./commands/trust.js")],
  ["test", () => import("./commands/test.js")],
  ["approvals", () => import("./commands/approvals.js")],
  ["approve", () => import("./commands/approve.js")],
  ["deny", () => import("./commands/deny.js")],
  ["grants", () => import("./commands/grants.js")],
  ["jobs", () => import("./commands/jobs.js")],
  ["logs", () => import("./commands/logs.js")],
  ["wait", () => import("./commands/wait.js")],
  ["send", () => import("./commands/send.js")],
  ["kill", () => import("./commands/kill.js")],
  ["stop", () => import("./commands/stop.js")],
  ["clear-caches", () => import("./commands/clear-caches.js")],
  ["gc", () => import("./commands/gc.js")],
  ["owners", () => import("./commands/owners.js")],
  ["audit", () => import("./commands/audit.js")],
  ["broker", () => import("./commands/broker.js")],
  ["serve", () => import("./commands/serve.js")],
  ["token", () => import("./commands/token.js")],
  ["mcp", () => import("./commands/mcp.js")],
  ["hook", () => import("./commands/hook.js")],
  ["doctor", () => import("./commands/doctor.js")],
]);

const EXAMPLES: string = `
Examples:
  sallyport doctor                    see what this host can enforce
  sallyport run -- npm test           run a command in the sandbox
  sallyport check -- git push         ask for the decision alone
  sallyport undo last                 take back what the last command changed
  sallyport held                      read the changes that wait for you
  sallyport init                      write a policy to edit`;

blockOnFailure(process.argv.slice(2));
watchOutput();
await main(process.argv.slice(2));

async function main(words: readonly string[]): Promise<void> {
  try {
    const program = await programFor(words[0] ?? "");
    if (words.length === 0) {
      program.outputHelp({ error: true });
      throw usageError("Name a subcommand.");
    }
    await program.parseAsync(words, { from: "user" });
  } catch (error) {
    // A usage error stops the parser before it reaches every flag.
    const ownWords = words.includes("--") ? words.slice(0, words.indexOf("--")) : words;
    reportFailure(error, ownWords.includes("--json"));
  }
}

/** Loads the one subcommand that was named. Help, and suggestions for a typo, need them all. */
async function programFor(wanted: string): Promise<Command> {
  const program = new Command("sallyport")
    .description("Decides whether a command may run, records why, and then starts it in a sandbox.")
    .version(VERSION)
    .addHelpText("after", EXAMPLES)
    .enablePositionalOptions()
    .configureOutput({ outputError: () => {} })
    .exitOverride();
  for (const [name, load] of SUBCOMMANDS) {
    if (name !== wanted && SUBCOMMANDS.has(wanted)) continue;
    const { HELP, define } = await load();
    const command = program.command(name).addHelpText("after", HELP);
    define(command);
    addCommonOptions(command);
  }
  return program;
}
