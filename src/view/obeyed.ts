import { isAbsolute, resolve } from "node:path";
import type { Obeyed } from "../machine/inputs.js";
import type { Draft } from "./draft.js";
import { touches, trace } from "./trace.js";
import type { UserGit } from "./user-git.js";

/** Notes what the host's PATH and the user's git configuration lead to in the writable folders. */
export function noteObeyed(draft: Draft, user: UserGit): void {
  const { setting, writable, stableFiles } = draft;
  const note = (role: Obeyed["role"], path: string): void => {
    if (!isAbsolute(path) || touches(trace(path, stableFiles), writable)) draft.obeyed.push({ role, path });
  };
  for (const folder of new Set(setting.hostEnv.PATH?.split(":")))
    note("programs", resolve(setting.workspace, folder));
  for (const file of user.files) note("git-config", file);
  for (const path of user.hooks) note("hooks", path);
  for (const path of draft.policyFiles) note("policy", path);
}
