import { basename, dirname, join } from "node:path";
import { isWithinAny } from "../paths.js";
import type { Draft } from "./draft.js";
import { Obstructed } from "./obstructed.js";
import { trace } from "./trace.js";

/** The workspace's index masks no dotenv file in these. */
const UNMASKED: RegExp = /\/(?:node_modules|site-packages)\//;

/** Keeps from commands the files from which the gate reads credentials. Call it once all is mounted. */
export function hideCredentialFiles(draft: Draft): void {
  if (draft.setting.withheld) draft.alsoHide(draft.setting.withheld);
  if (draft.credentials.some(({ source }) => source.kind === "git")) draft.alsoHide(storesOfGit(draft));
  for (const { name, path, isDotenv } of sourceFiles(draft)) {
    if (isDotenv && isMasked(draft, path)) draft.dotenvKeys.push([path, name]);
    else draft.alsoHide([path]);
  }
}

/** So that no command puts another file in a source's place, to have that one sent. Call it once all is hidden. */
export function pinCredentialFiles(draft: Draft): void {
  const { table, files } = draft;
  for (const path of draft.setting.withheld ?? []) table.pinAbove(trace(path, files).real);
  for (const { name, path, isDotenv } of sourceFiles(draft)) {
    const folder = trace(dirname(path), files);
    const link = folder.links.find((each) => table.isWritable(each.path));
    if (link !== undefined) {
      throw new Obstructed(
        `The credential ${name} is read through the link ${link.path}, which a command could replace.`,
        "Name the credential's file by its real path.",
      );
    }
    // Commands may make a dotenv file, as they may edit one.
    const needed = isDotenv ? folder : trace(path, files);
    if (needed.stats === null && table.isWritable(needed.real)) {
      throw new Obstructed(
        `The credential ${name} needs ${needed.real}, which does not exist, and which a command could make.`,
        "Make it, even if empty, or keep the credential's file outside the writable folders.",
      );
    }
    table.pinAbove(join(folder.real, basename(path)));
  }
}

function sourceFiles(draft: Draft): { name: string; path: string; isDotenv: boolean }[] {
  return draft.credentials.flatMap(({ name, source }) => {
    if (source.kind !== "file" && source.kind !== "dotenv") return [];
    const path = draft.expand(source.path, draft.setting.policyFolders?.[0]);
    return { name, path, isDotenv: source.kind === "dotenv" };
  });
}

function isMasked({ setting, project, files }: Draft, path: string): boolean {
  const isIndexed =
    isWithinAny(path, [setting.workspace, project ?? setting.workspace]) && !UNMASKED.test(path);
  return isIndexed && trace(path, files).links.length === 0;
}

/** Where git's own helpers keep passwords. */
function storesOfGit({ home, setting: { hostEnv } }: Draft): string[] {
  if (home === null) return [];
  return [
    ...[".git-credentials", ".git-credential-cache"].map((name) => join(home, name)),
    join(hostEnv.XDG_CONFIG_HOME || join(home, ".config"), "git/credentials"),
    join(hostEnv.XDG_CACHE_HOME || join(home, ".cache"), "git/credential"),
  ];
}
