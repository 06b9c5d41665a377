import { SYSTEM_PATH } from "../../spawn/find-helper.js";
import type { Draft } from "./draft.js";
import { passedVariables } from "./environment.js";
import { Lookup } from "./lookup.js";
import type { Survey } from "./survey.js";
import { hostPath } from "./toolchains.js";
import { GLANCE, touches, trace } from "./trace.js";

const SHARED_FOLDERS: readonly string[] = ["/tmp", "/var/tmp", "/dev/shm"];

/** On the host a command sees everything. `writable` is where sandboxed commands may have planted programs. */
export function drawHost(draft: Draft, writable: readonly string[]): Survey {
  draft.table.set({ kind: "read", path: "/" });
  draft.writable.push(...writable, draft.setting.workspace, ...SHARED_FOLDERS);
  // A script that a rule allows must not find a planted program first.
  const isFirm = (folder: string): boolean => !touches(trace(folder, GLANCE), draft.writable);
  const path = [...new Set([...hostPath(draft), ...SYSTEM_PATH])].filter(isFirm);
  const lookup = new Lookup(draft, path);
  const home: Survey["environment"] = draft.isMapped || draft.home === null ? {} : { HOME: draft.home };
  return {
    view: { found: { mounts: [], watched: [] } },
    environment: { ...passedVariables(draft), ...home, PATH: path.join(":") },
    anchors: [],
    within: () => lookup,
    onHost: lookup.onHost.bind(lookup),
    cwd: lookup.cwd.bind(lookup),
    program: lookup.program.bind(lookup),
    executable: lookup.executable.bind(lookup),
  };
}
