import type { Command } from "commander";
import { EXIT } from "../../exit-status.js";
import { type CommonOptions, once } from "../../options.js";
import { print, printJson } from "../../output.js";
import { withAudit } from "./common.js";

export function defineVerify(command: Command): void {
  command
    .description("check the hash chain, and print its head; exits 1 on a fault")
    .option("--head <digest>", "a head kept elsewhere, which the chain must still hold", once)
    .action(verify);
}

async function verify(options: CommonOptions & { readonly head?: string }): Promise<void> {
  const result = await withAudit(options, "Verifying", (audit, onProgress) =>
    audit.verify({ head: options.head, onProgress }),
  );
  if (!result.ok) process.exitCode = EXIT.problem;
  if (options.json) return printJson(result);
  for (const { kind, message } of result.faults) print(`${kind}: ${message}`);
  const pruned = result.prunedThrough === 0 ? "" : `, after ${result.prunedThrough} that were pruned`;
  print(`${result.ok ? "The chain holds" : "The journal is NOT sound"}: ${result.records} records${pruned}.`);
  print(`head ${result.head}`);
}
