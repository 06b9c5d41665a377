import { join, resolve } from "node:path";
import { POLICY_FILE_NAME, realFolder } from "../operator/pin.js";
import { defaultStateFolder, openStateFolder } from "../store/folder.js";
import type { CommonOptions } from "./options.js";

/** The policy file and state folder that a gate with the same options would use. */
export function locatePolicy({ policy, state, workspace = "." }: CommonOptions): {
  path: string;
  state: string;
  /** A gate finds this file without being told of it. */
  isWorkspaceOwn: boolean;
} {
  const own = join(realFolder(workspace), POLICY_FILE_NAME);
  const path = policy === undefined ? own : resolve(policy);
  return { path, state: openStateFolder(state ?? defaultStateFolder()), isWorkspaceOwn: path === own };
}
