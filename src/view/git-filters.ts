import { join } from "node:path";
import { Redactor } from "../store/redact.js";
import type { Draft } from "./draft.js";
import { type GitEntry, parseGitConfig } from "./git-syntax.js";
import type { UserGit } from "./user-git.js";

const MAX_FILTERS: number = 128;
const FILTER_KEY: RegExp = /^filter\.([^\s\0]{1,100})\.(clean|smudge|process|required)$/;
const WITHHELD: string = "echo 'This filter is not available in the sandbox.' >&2; false";

/** Only its patterns are used, so it needs no key. */
const REDACTOR: Redactor = new Redactor(Buffer.alloc(0));

type Filter = Partial<Record<"clean" | "smudge" | "process" | "required", string>>;

/**
 * The user's filters, such as Git LFS. Git passes over one that is undefined or fails, and commits the file raw.
 * A program is often missing in a sandbox, so here every filter is required, a repository's own too.
 */
export function filterSettings(
  { files, table }: Draft,
  user: UserGit,
  repositories: readonly string[],
): GitEntry[] {
  const filters = filtersIn(user.entries);
  const addNames = (entries: readonly GitEntry[], standIn: Filter): void => {
    for (const [name, filter] of filtersIn(entries))
      if (hasCommand(filter) && !hasCommand(filters.get(name))) filters.set(name, standIn);
  };
  addNames(user.undecided, { clean: WITHHELD, smudge: WITHHELD });
  // The repository's own commands override these.
  for (const config of repositories.map((folder) => join(folder, "config")))
    if (table.shows(config)) addNames(parseGitConfig(files.text(config)), { clean: "cat" });

  return [...filters].slice(0, MAX_FILTERS).flatMap(([name, filter]) => {
    // A required filter needs a command for both directions.
    const whole = hasCommand(filter)
      ? { ...filter, clean: filter.clean || "cat", smudge: filter.smudge || "cat", required: "true" }
      : filter;
    return Object.entries(whole).map(([key, value]): GitEntry => {
      const holdsCredential = REDACTOR.credentials([value], []).length > 0;
      return [`filter.${name}.${key}`, holdsCredential ? WITHHELD : value];
    });
  });
}

function filtersIn(entries: readonly GitEntry[]): Map<string, Filter> {
  const filters = new Map<string, Filter>();
  for (const [key, value] of entries) {
    const [, name, part] = FILTER_KEY.exec(key) ?? [];
    if (name !== undefined && part !== undefined) filters.set(name, { ...filters.get(name), [part]: value });
  }
  return filters;
}

function hasCommand(filter: Filter | undefined): boolean {
  return Boolean(filter?.clean || filter?.smudge || filter?.process);
}
