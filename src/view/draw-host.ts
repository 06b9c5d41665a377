import type { Draft } from "./draft.js";
import { passedVariables } from "./environment.js";
import { byModes } from "./host/modes.js";
import { firstExposed } from "./host/reach.js";
import { Lookup } from "./lookup.js";
import { type Survey, surveyOf } from "./survey.js";
import { hostPath } from "./toolchains.js";
import { GLANCE, touches, trace } from "./trace.js";

/** On the host a command sees everything. `writable` is where sandboxed commands may have planted programs. */
export function drawHost(draft: Draft, writable: readonly string[]): Survey {
  draft.table.set({ kind: "read", path: "/" });
  draft.writable.push(...writable, draft.setting.workspace);
  const { mappedUid } = draft;
  const isExposed = (path: string): boolean =>
    mappedUid !== null && firstExposed([{ path, deep: false }], byModes(mappedUid)) !== null;
  // A script that a rule allows must not find a planted program first.
  const isImmutable = (folder: string): boolean =>
    !touches(trace(folder, GLANCE), draft.writable) && !isExposed(folder);
  const path = hostPath(draft).filter(isImmutable);
  const lookup = new Lookup(draft, path);
  const home: Survey["environment"] = mappedUid !== null || draft.home === null ? {} : { HOME: draft.home };
  const environment = { ...passedVariables(draft), ...home, PATH: path.join(":") };
  return {
    ...surveyOf(draft, { found: { mounts: [], watched: [] } }, environment, () => lookup),
    program: (name, cwd, searched) => {
      const program = lookup.program(name, cwd, searched);
      return program && { ...program, writable: program.writable || isExposed(program.path) };
    },
  };
}
