import type { Draft } from "./draft.js";
import { hidePaths } from "./hide.js";
import { generateHome } from "./home.js";
import { protectAgentSettings, protectOwnCode, protectPolicy, requireSafeHelpers } from "./protect.js";
import { protectGit } from "./protect-git.js";

/** Once all is granted: what every sandbox hides or keeps read-only, whichever backend builds it. */
export function takeBack(draft: Draft, helpers: readonly string[], worktree: string | null): void {
  requireSafeHelpers(draft, helpers);
  hidePaths(draft);
  protectOwnCode(draft);
  protectPolicy(draft);
  protectAgentSettings(draft);
  protectGit(draft, worktree);
  generateHome(draft, worktree);
}
