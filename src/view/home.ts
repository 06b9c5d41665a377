import { join, relative } from "node:path";
import { isWithin } from "../paths.js";
import { SANDBOX_HOME, SANDBOX_ROOT } from "../spawn/layout.js";
import type { Draft } from "./draft.js";
import { filterSettings } from "./git-filters.js";
import { formatGitEntry, gitPattern, quoteGitValue } from "./git-syntax.js";
import { readUserGit } from "./user-git.js";

export const GIT_CONFIG: string = `${SANDBOX_ROOT}/gitconfig`;
const GIT_EXCLUDES: string = `${SANDBOX_ROOT}/gitignore`;
const GIT_ATTRIBUTES: string = `${SANDBOX_ROOT}/gitattributes`;
const WORKSPACE_CONFIG: string = `${SANDBOX_ROOT}/workspace-config`;
const WORKSPACE_EXCLUDES: string = `${SANDBOX_ROOT}/workspace-ignore`;
const SHELL_START_UP: string = `${SANDBOX_ROOT}/profile`;
const SHELL_FILES: readonly string[] = [".bashrc", ".bash_profile", ".profile"];

/** Who commits, and what a file becomes when it is committed. None names a program or holds a credential. */
const CARRIED: readonly string[] = [
  ...["user.name", "user.email", "init.defaultbranch"],
  ...["core.autocrlf", "core.eol", "core.safecrlf", "lfs.storage"],
];

/** Generates the home's git and shell configuration, read-only. */
export function generateHome(draft: Draft, repositories: readonly string[], worktree: string | null): void {
  const { table, setting } = draft;
  const gitFolder = worktree ?? join(setting.workspace, ".git");
  const user = readUserGit(draft, gitFolder);
  const patterns = (paths: readonly string[]): string[] =>
    paths
      .filter((path) => isWithin(path, setting.workspace) && !isWithin(path, join(setting.workspace, ".git")))
      .map((path) => gitPattern(relative(setting.workspace, path)));
  const [hidden, sealed] = [patterns(table.hidden()), patterns(table.sealed())];

  const settings = new Map([
    ...user.entries.filter(([key]) => CARRIED.includes(key)),
    ...filterSettings(draft, user, repositories),
    ["core.excludesFile", GIT_EXCLUDES],
    ["core.attributesFile", GIT_ATTRIBUTES],
    // Git collects garbage unasked, also in repositories whose worktrees have no stand-ins.
    ["gc.worktreePruneExpire", "never"],
  ]);
  // Git refuses a repository that another UID owns, and here the operator does.
  if (draft.mappedUid !== null) settings.set("safe.directory", "*");
  // A hidden file looks empty. This filter gives git the indexed contents, so that it sees no change.
  if (hidden.length > 0) settings.set("filter.sallyport-hidden.clean", "git cat-file blob :0:%f");

  const generate = (path: string, lines: readonly string[]): void => {
    const text = lines.map((line) => line && `${line}\n`).join("");
    if (text !== "") table.set({ kind: "generated", path, text });
  };
  // `stash -u` and `clean` would stop halfway at an untracked file that cannot be removed, so git ignores those.
  // In another repository the same names are ordinary files.
  if (sealed.length > 0) {
    settings.set(`includeIf.gitdir:${gitPattern(gitFolder.slice(1))}.path`, WORKSPACE_CONFIG);
    generate(WORKSPACE_CONFIG, [formatGitEntry(["core.excludesFile", WORKSPACE_EXCLUDES])]);
    generate(WORKSPACE_EXCLUDES, [user.excludes, ...hidden, ...sealed]);
  }
  generate(GIT_CONFIG, [...settings].map(formatGitEntry));
  generate(GIT_EXCLUDES, [user.excludes, ...hidden]);
  generate(GIT_ATTRIBUTES, [
    user.attributes,
    ...hidden.map((pattern) => `${quoteGitValue(pattern)} filter=sallyport-hidden`),
  ]);
  generate(SHELL_START_UP, ["# Read-only in this sandbox."]);
  // A link needs no mount. If the home outlasts the command, the backend mounts the targets instead.
  table.set({ kind: "link", path: join(SANDBOX_HOME, ".gitconfig"), target: GIT_CONFIG });
  for (const name of SHELL_FILES)
    table.set({ kind: "link", path: join(SANDBOX_HOME, name), target: SHELL_START_UP });
}
