import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { orNull } from "../errors.js";
import { pinFile, pinsFolder } from "../store/pins.js";
import { shownPath } from "./changes.js";
import type { Visit } from "./checkpoints.js";
import { nameOf, textOf } from "./names.js";
import { Restorer, StepFailure } from "./restore.js";
import { planUndo, type UndoPlan } from "./undo-plan.js";
import { kindOf, LEFT_OUT } from "./version.js";

export interface Undone extends Omit<UndoPlan, "steps"> {
  readonly movedAside: readonly string[];
  /** Other entries that may have made some of the changes that were taken back. */
  readonly mayBeOthers: readonly string[];
  /** Why it stopped partway. */
  readonly failure?: string;
}

export interface UndoRequest {
  /** The entry to take back. */
  readonly id: string;
  /** Restore the rest, if some files have changed since. */
  readonly skipsChanged: boolean;
  /** The name of the service's token that asked for it. */
  readonly by?: string | undefined;
}

/** What an undo would do under one root. `state` is the state folder, whose pins say what is a policy. */
export function previewUndo(
  visit: Visit,
  state: string,
  reopened: ReadonlySet<string> = new Set(),
): Promise<UndoPlan> {
  const pins = new Set(orNull(() => readdirSync(pinsFolder(state))));
  const isPolicy = (path: string): boolean =>
    nameOf(path) === "sallyport.toml" ||
    pins.has(basename(pinFile(state, join(visit.scope.root, textOf(path)))));
  return planUndo(visit.tables, visit, { isPolicy, reopened });
}

/** Takes an entry's changes under one root back. The undo's own checkpoint must be open. */
export async function undo(
  visit: Visit,
  state: string,
  { id, skipsChanged }: UndoRequest,
  signal: AbortSignal,
): Promise<Undone> {
  const { tables, scope, refresh } = visit;
  const restorer = new Restorer(tables.contents, scope.root, id);
  const reopened = new Set<string>();
  let plan = await previewUndo(visit, state);
  let failure: string | undefined;
  try {
    // What the entry made unreadable gets its mode back first, so that it can be copied before it is replaced.
    while (skipsChanged || plan.conflicts.length === 0) {
      const closed = plan.steps.filter(
        ({ path, from, to }) =>
          from?.content === LEFT_OUT.unreadable && kindOf(from) === kindOf(to) && !reopened.has(path),
      );
      if (closed.length === 0) break;
      await restorer.giveModes(closed, signal);
      for (const { path } of closed) reopened.add(path);
      await refresh({ again: true });
      plan = await previewUndo(visit, state, reopened);
    }
    if (skipsChanged || plan.conflicts.length === 0) await restorer.restore(plan.steps, signal);
  } catch (error) {
    if (!(error instanceof StepFailure)) throw error;
    failure = `${shownPath(scope, error.path, null)}: ${error.message}`;
  } finally {
    restorer.close();
  }
  const movedAside = restorer.movedAside.map((path) => shownPath(scope, path, null));
  const shared = new Set(visit.changes.filter(({ isShared }) => isShared).map(({ path }) => path));
  const mayBeOthers = plan.steps.some(({ path }) => shared.has(path)) ? visit.overlapping : [];
  return { ...plan, movedAside, mayBeOthers, ...(failure !== undefined && { failure }) };
}
