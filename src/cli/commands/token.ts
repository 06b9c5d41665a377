import { type Command, Option } from "commander";
import type { Token, Tokens } from "../../service/tokens.js";
import { type CommonOptions, once, onePath } from "../options.js";
import { print, printJson, printTable, warnOfUnused } from "../output.js";
import { tokensFolder } from "../tokens-folder.js";

interface TokenOptions extends CommonOptions {
  readonly tokens?: string;
}

interface CreateOptions extends TokenOptions, Pick<Token, "name" | "role"> {
  readonly owner?: readonly string[];
}

export const HELP: string = `
Examples:
  sallyport token create --name agent-1 --role agent --owner 'agent-1/*'
  sallyport token create --name ada --role approver
  sallyport token revoke agent-1`;

export function define(command: Command): void {
  command.description("make, list and revoke the tokens of `sallyport serve`");
  command
    .command("create")
    .description("make a token, and print it this once")
    .requiredOption("--name <name>", "whose it is; the journal has an approver's", once)
    .addOption(
      new Option("--role <role>", "what it may do").choices(["agent", "approver"]).makeOptionMandatory(),
    )
    .option(
      "--owner <name>",
      "tie an agent's token to this owner; repeat for more, or end it with *",
      addOwner,
    )
    .action(create);
  command.command("list").description("show the tokens, oldest first").action(list);
  command.command("revoke").description("take a token back, at once").argument("<name>").action(revoke);
  for (const subcommand of command.commands)
    subcommand.option("--tokens <dir>", "the tokens' folder (default: in the state folder)", onePath);
}

async function create(options: CreateOptions): Promise<void> {
  const { name, role, owner: owners = [] } = options;
  const token = (await tokensOf(options)).create({ name, role, owners });
  if (options.json) printJson({ name, role, owners, token });
  else print(token);
}

async function list(options: TokenOptions): Promise<void> {
  const tokens = (await tokensOf(options)).list();
  if (options.json) return printJson(tokens);
  if (tokens.length === 0) return print("There is no token.");
  const rowOf = ({ name, role, owners, createdAtMs }: Token): string[] => [
    ...[name, role, new Date(createdAtMs).toISOString()],
    owners.join(", ") || "any",
  ];
  printTable([["NAME", "ROLE", "CREATED", "OWNERS"], ...tokens.map(rowOf)]);
}

async function revoke(name: string, options: TokenOptions): Promise<void> {
  (await tokensOf(options)).revoke(name);
  if (options.json) printJson({ name, revoked: true });
  else print(`Revoked ${name}.`);
}

async function tokensOf(options: TokenOptions): Promise<Tokens> {
  warnOfUnused(options, ["policy", "workspace"]);
  const { Tokens } = await import("../../service/tokens.js");
  return new Tokens(tokensFolder(options));
}

function addOwner(name: string, earlier: readonly string[] = []): string[] {
  return [...earlier, name];
}
