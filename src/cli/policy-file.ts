import { realpathSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { messageOf } from "../errors.js";
import { POLICY_FILE_NAME } from "../operator/pin.js";
import { defaultStateFolder, openStateFolder } from "../store/folder.js";
import { usageError } from "./failure.js";
import type { CommonOptions } from "./options.js";

/** The policy file and state folder that a gate with the same options would use. */
export function locatePolicy({ policy, state, workspace = "." }: CommonOptions): {
  path: string;
  state: string;
} {
  const folder = realFolder(workspace);
  return {
    path: policy === undefined ? join(folder, POLICY_FILE_NAME) : resolve(policy),
    state: openStateFolder(state ?? defaultStateFolder()),
  };
}

function realFolder(workspace: string): string {
  try {
    if (!statSync(workspace).isDirectory()) throw new Error("it is not a folder");
    return realpathSync.native(workspace);
  } catch (error) {
    throw usageError(`Cannot use the workspace ${workspace}: ${messageOf(error)}`);
  }
}
