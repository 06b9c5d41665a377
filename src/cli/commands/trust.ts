import { isatty } from "node:tty";
import type { Command } from "commander";
import { baselineToReview, differenceToReview } from "../../operator/difference.js";
import { pinnedTexts, readPrivateBaseline, trustPolicy } from "../../operator/pin.js";
import { unreachableCredentials } from "../../policy/credential-hosts.js";
import { decode } from "../../policy/decode.js";
import { printable } from "../../printable.js";
import type { Runtime } from "../../runtime/runtime.js";
import { defaultStateFolder, openStateFolder } from "../../store/folder.js";
import { readPolicySource, refuseIfExposed } from "../../store/policy-source.js";
import { usageError } from "../failure.js";
import type { CommonOptions } from "../options.js";
import { print, printJson } from "../output.js";
import { locatePolicy } from "../policy-file.js";
import { readReply } from "../prompt.js";
import { realWorkspace, withRuntime } from "../with-store.js";

interface TrustOptions extends CommonOptions {
  readonly yes?: true;
}

export const HELP: string = `
Examples:
  sallyport trust
  sallyport trust --policy ci.toml --yes`;

export function define(command: Command): void {
  command
    .description("review what changed in a policy file, and put it in force")
    .option("--yes", "do not ask; for scripts")
    .action(trust);
}

async function trust(options: TrustOptions): Promise<void> {
  const state = openStateFolder(options.state ?? defaultStateFolder());
  const { path, original = path } = locatePolicy(options);
  const reviewed = readPolicySource(path);
  refuseIfExposed(path);
  const text = decode(reviewed, path);
  const before = pinnedTexts(state, path) ?? pinnedTexts(state, original);
  // Nobody should be asked to read a policy that cannot be pinned.
  const policy = (await import("../../policy/parse.js")).parsePolicyText(text, path, readPrivateBaseline);
  // A script's log keeps what changed.
  if (!options.yes || before !== null)
    process.stderr.write(
      `${[...differenceToReview(before?.text ?? null, text), ...baselineToReview(before?.baseline, policy.baseline)].join("\n")}\n`,
    );
  for (const remark of unreachableCredentials(policy)) process.stderr.write(`${remark}\n`);
  if (!options.yes) await confirm(path);
  const pinned = await trustPolicy({ path, state, reviewed, digest: policy.digest });
  const busy = await withRuntime(options, (runtime) =>
    busyUnderOlderPolicy(runtime, realWorkspace(options.workspace), pinned.digest),
  );
  if (options.json) return printJson({ ...pinned, busy });
  print(`Trusted ${path} (${pinned.digest})`);
  for (const owner of busy)
    print(
      `${owner} is still running commands under an older policy, and takes no more until they end or it is stopped.`,
    );
}

async function busyUnderOlderPolicy(
  { store }: Runtime,
  workspace: string,
  digest: string,
): Promise<string[]> {
  const { forecastOwner } = await import("../../runtime/owners.js");
  const isBusy = (owner: string): boolean => {
    const { instance } = forecastOwner(store, { id: "", workspace, owner }, digest);
    return instance !== null && instance.policyDigest !== digest;
  };
  return store.database.reading(() => store.owners.names(workspace).filter(isBusy));
}

async function confirm(path: string): Promise<void> {
  if (!isatty(0) || !isatty(2)) throw usageError("trust asks at a terminal. In a script, pass --yes.");
  const reply = await readReply(`Trust ${printable(path)}? [y/N] `);
  if (reply !== "y" && reply !== "yes") throw usageError("The policy was not trusted.");
}
