import { type Command, InvalidArgumentError, Option } from "commander";
import { CHOICES } from "../../audit/record.js";
import { ageMsOf, once, onePath, parseCount } from "../options.js";
import { prune, recover, replay, verify } from "./audit/chain.js";
import { acknowledge, setup, ship } from "./audit/fleet.js";
import { log, report, suggest } from "./audit/read.js";

export const HELP: string = `
Only prune, recover and ship write to the state folder. The others also work on a read-only copy.

Examples:
  sallyport audit log --owner agent-1 --since 2h
  sallyport audit verify --head DIGEST
  sallyport audit replay --against next.toml
  sallyport audit report --since 7d --output report.html
  sallyport audit ship --to postgres://gate-1@db/fleet --gate gate-1
  sallyport audit verify --from postgres://auditor@db/fleet`;

export function define(command: Command): void {
  command.description("read, verify and replay the journal");
  addFilterOptions(addFleetOptions(command.command("log")))
    .description("print the journal's records, or one request in full")
    .argument("[id]", "a request; its first eight characters are enough")
    .option("-f, --follow", "go on with new records as they come")
    .action(log);
  addFleetOptions(command.command("verify"))
    .description("check the hash chain, and print its head; exits 1 on a fault")
    .option("--head <digest>", "a head kept elsewhere, which the chain must still hold", once)
    .action(verify);
  addFleetOptions(command.command("replay"))
    .description("decide every recorded request again, with no effects; exits 1 on a difference")
    .option("--against <file>", "show what this policy would have changed", onePath)
    .action(replay);
  addFilterOptions(addFleetOptions(command.command("report")))
    .description("write one self-contained HTML page about the recorded requests")
    .option("-o, --output <file>", "where to write the page (default: stdout)", onePath)
    .action(report);
  command
    .command("suggest")
    .description("print rules for what was approved again and again, and name rules that never matched")
    .option("--min-approvals <count>", "how often a command must have been approved (default: 3)", parseCount)
    .action(suggest);
  command
    .command("prune")
    .description("remove old records, job logs and checkpoints, and keep the rest verifiable")
    .requiredOption("--before <time>", "a date, or an age such as 90d", parseMoment)
    .action(prune);
  command
    .command("recover")
    .description("set a damaged database aside, keep what can be read, and record the break")
    .action(recover);
  command
    .command("ship")
    .description("copy the journal, policies and views to a fleet's PostgreSQL database")
    .option("--to <url>", "the database, as postgres://user@host/name", once)
    .option("--gate <name>", "a readable name for this state folder; the first one stays", once)
    .option("--anew", "go on as a new gate, as a copied or restored folder must")
    .addOption(
      new Option("--stop", "ship nothing, and let prune remove unshipped records").conflicts([
        "to",
        "gate",
        "anew",
      ]),
    )
    .action(ship);
  command
    .command("setup")
    .description("make a fleet's tables, a role that can only append, and one that can only read")
    .requiredOption("--to <url>", "the database, with its owner's login", once)
    .option("--writer <role>", "the role for gates (default: sallyport_writer)", once)
    .option("--reader <role>", "the role for auditors (default: sallyport_reader)", once)
    .action(setup);
  command
    .command("acknowledge")
    .description("stop counting a gate's conflicts and losses so far as faults of the fleet")
    .requiredOption("--to <url>", "the database, with its owner's login", once)
    .requiredOption("--gate <name>", "the gate's name, or the beginning of its id", once)
    .action(acknowledge);
}

function addFleetOptions(command: Command): Command {
  return command
    .option("--from <url>", "read a fleet's PostgreSQL database, not the state folder", once)
    .option("--gate <name>", "with --from: only the gates of this name, or whose id begins so", once);
}

function addFilterOptions(command: Command): Command {
  return command
    .option("--owner <name>", "only this owner's", once)
    .option("--since <time>", "from this time on: a date, or an age such as 2h or 30d", parseMoment)
    .option("--until <time>", "before this time", parseMoment)
    .addOption(new Option("--mode <mode>", "only this mode").choices(CHOICES.mode))
    .addOption(new Option("--decision <decision>", "only this decision").choices(CHOICES.decision))
    .option("--rule <id>", "only where this rule matched", once);
}

function parseMoment(text: string, previous: unknown): Date {
  const ageMs = ageMsOf(once(text, previous));
  const isDate =
    /^\d{4}-\d\d-\d\d([T ]\d\d:\d\d|$)/.test(text) &&
    new Date(text.slice(0, 10)).getUTCDate() === Number(text.slice(8, 10));
  const moment = isDate ? new Date(text) : new Date(Date.now() - ageMs);
  if (Number.isNaN(moment.getTime()))
    throw new InvalidArgumentError("Expected a time such as 2026-01-31T09:00Z, or an age such as 30d.");
  return moment;
}
