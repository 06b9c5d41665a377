import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { codeOf } from "../../errno.js";
import { SallyportError } from "../../errors.js";
import { sha256 } from "../../policy/digest.js";
import { pageAt } from "../core/transcripts.js";
import type { Setup } from "./rewrite.js";

/** Below the 30,000 at which Claude Code cuts a command's output itself. */
export const MAX_CHARACTERS: number = 16_000;
/** In one state folder. The oldest go first. */
const MAX_KEPT: number = 32;
const PAGE_COMMAND: RegExp = /^\s*sallyport-output ([0-9a-f-]{36}) (\d{1,15})\s*$/;

/** Each call is a process of its own, so long output is kept on disk. */
export type OutputScope = Pick<Setup, "state" | "workspace" | "owner">;

/** `sallyport-output` is no program. The hook intercepts it, since a sandbox cannot see the state folder. */
export function pageHint(id: string, offset: number): string {
  return `to read on, run exactly: sallyport-output ${id} ${offset}`;
}

export function pageAskedBy(command: string): { id: string; offset: string } | null {
  const [, id, offset] = PAGE_COMMAND.exec(command) ?? [];
  return id === undefined || offset === undefined ? null : { id, offset };
}

/** Returns whether the text was stored. */
export function keep(scope: OutputScope, id: string, text: string): boolean {
  const folder = join(scope.state, "output");
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    const newestFirst = readdirSync(folder)
      .map((name) => join(folder, name))
      .map((path) => ({ path, atMs: statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0 }))
      .sort((one, other) => other.atMs - one.atMs);
    for (const { path } of newestFirst.slice(MAX_KEPT - 1)) rmSync(path, { force: true });
    writeFileSync(fileOf(scope, id), text, { mode: 0o600 });
    return true;
  } catch {
    return false;
  }
}

export function pageOf(scope: OutputScope, id: string, offset: number): string {
  try {
    const { text, nextOffset, ended } = pageAt(
      readFileSync(fileOf(scope, id), "utf8"),
      offset,
      MAX_CHARACTERS,
    );
    return ended ? text : `${text}\n[... ${pageHint(id, nextOffset)} ...]\n`;
  } catch (error) {
    throw codeOf(error) === "ENOENT" ? new SallyportError("not-found", "No kept output has this id.") : error;
  }
}

/** Another owner's id leads to no file. */
function fileOf({ state, workspace, owner }: OutputScope, id: string): string {
  return join(state, "output", sha256(JSON.stringify([workspace, owner, id])));
}
