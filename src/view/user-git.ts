import { dirname, isAbsolute, join, resolve } from "node:path";
import picomatch from "picomatch";
import type { Draft } from "./draft.js";
import { parseGitConfig } from "./git-syntax.js";
import { touches, trace } from "./trace.js";

const MAX_FILES: number = 32;

/** Settings that name no program and hold no credential. */
const CARRIED: readonly string[] = ["user.name", "user.email", "init.defaultbranch"];

interface UserGit {
  readonly settings: ReadonlyMap<string, string>;
  /** The text of the user's global ignore file. */
  readonly excludes: string;
}

/** What the sandbox takes from the user's git configuration. `gitFolder` decides conditional includes. */
export function readUserGit(draft: Draft, gitFolder: string): UserGit {
  const { home, stableFiles } = draft;
  const { GIT_CONFIG_GLOBAL, XDG_CONFIG_HOME } = draft.setting.hostEnv;
  const xdg = XDG_CONFIG_HOME || (home && join(home, ".config"));
  const configs = GIT_CONFIG_GLOBAL
    ? [GIT_CONFIG_GLOBAL]
    : [xdg && join(xdg, "git/config"), home && join(home, ".gitconfig")];
  const settings = new Map<string, string>();
  let excludesFile = xdg && join(xdg, "git/ignore");
  let filesRead = 0;

  const read = (file: string): void => {
    if (++filesRead > MAX_FILES || !isAbsolute(file) || file.includes("\0")) return;
    const traced = trace(file, stableFiles);
    // A file that a command could write must not choose which of the host's files are read.
    const mayNameFiles = !touches(traced, draft.writable);
    if (traced.stats === null) return;
    for (const [key, value] of parseGitConfig(stableFiles.text(traced.real))) {
      if (CARRIED.includes(key)) settings.set(key, value);
      else if (!mayNameFiles) continue;
      else if (key === "core.excludesfile") excludesFile = expandHome(value, home);
      else if (isIncluded(key, gitFolder, home)) read(resolve(dirname(file), expandHome(value, home)));
    }
  };
  for (const file of configs) if (file) read(file);
  return { settings, excludes: excludesFile ? untouchedText(draft, excludesFile) : "" };
}

function isIncluded(key: string, gitFolder: string, home: string | null): boolean {
  if (key === "include.path") return true;
  const [, caseless, written] = /^includeif\.gitdir(\/i)?:(.+)\.path$/.exec(key) ?? [];
  if (written === undefined) return false;
  const pattern = expandHome(written, home).replace(/\/$/, "/**");
  const options = { dot: true, nocase: caseless !== undefined, nobrace: true, noextglob: true };
  return picomatch.isMatch(gitFolder, isAbsolute(pattern) ? pattern : `**/${pattern}`, options);
}

function untouchedText(draft: Draft, file: string): string {
  if (!isAbsolute(file) || file.includes("\0")) return "";
  const traced = trace(file, draft.stableFiles);
  const isHidden = draft.table.governing(traced.real)?.kind === "hide";
  return traced.stats === null || isHidden || touches(traced, draft.writable)
    ? ""
    : draft.stableFiles.text(traced.real);
}

function expandHome(path: string, home: string | null): string {
  return home !== null && path.startsWith("~/") ? home + path.slice(1) : path;
}
