import { SallyportError } from "../errors.js";
import { printable, shortened } from "../printable.js";
import type { Approver } from "../store/records.js";
import { recordHeld } from "../store/transactions/requests.js";
import type { Control } from "../workspace/control/control.js";
import type { Held } from "../workspace/control/held.js";
import { accept, changesToShow, discard, noteShown, requireAcceptable } from "../workspace/control/review.js";
import { rootsWithHeld } from "../workspace/locate.js";
import { relativeTo } from "../workspace/names.js";
import { PublicValues } from "../workspace/secrets/public-values.js";
import { recordOfPaths } from "./redaction.js";
import type { Runtime } from "./runtime.js";
import type { ChangesOptions, HeldChange } from "./types.js";

export interface Review extends Omit<Approver, "uid"> {
  readonly id: string;
  /** `null`: whichever it belongs to. */
  readonly workspace: string | null;
  readonly state: "accepted" | "discarded";
}

/** Oldest first. It needs no policy. With a diff, a later accept holds only for what was shown. */
export async function listHeld(
  runtime: Runtime,
  workspace: string | null,
  options: ChangesOptions & { readonly id?: string } = {},
): Promise<HeldChange[]> {
  const diffOf = options.diff ? (await import("../workspace/control/diff.js")).diffOf : null;
  const found = new Map<string, HeldChange>();
  await inEachRoot(runtime, async (control) => {
    const { mask } = new PublicValues(control);
    for (const id of control.held.ids(workspace).filter((each) => each === (options.id ?? each))) {
      const held = control.held.of(id);
      const [{ workspace: own, owner, heldAtMs }, earlier] = [held[0] as Held, found.get(id)];
      const paths = [...(earlier?.paths ?? []), ...held.map(({ path }) => relativeTo(own, path))].sort();
      const diff = diffOf && (earlier?.diff ?? "") + (await diffOf(own, changesToShow(control, id), mask));
      if (diffOf) noteShown(control, id);
      found.set(id, { id, workspace: own, owner, heldAtMs, paths, ...(diff !== null && { diff }) });
    }
  });
  return [...found.values()].sort((one, other) => one.heldAtMs - other.heldAtMs);
}

/** Applies or drops all that one command left held. An accept that cannot be whole changes nothing. */
export async function reviewHeld(
  runtime: Runtime,
  { id, workspace, state, via, by }: Review,
): Promise<HeldChange> {
  const [found] = await listHeld(runtime, workspace, { id });
  if (found === undefined)
    throw new SallyportError("not-found", `Nothing is held for ${printable(shortened(id, 64))}.`);
  const aside = new Set<string>();
  if (state === "accepted") {
    await inEachRoot(runtime, (control) => {
      requireAcceptable(control, id);
      for (const each of control.held.of(id))
        if (each.aside) aside.add(relativeTo(found.workspace, each.path));
    });
  }
  const change = { ...found, paths: found.paths.filter((path) => !aside.has(path)) };
  const key = { id, workspace: change.workspace, owner: change.owner };
  const approver = { uid: process.geteuid?.() ?? -1, via, ...(by && { by }) };
  await recordHeld(runtime.store, {
    kind: "review",
    ...key,
    ...recordOfPaths(runtime, change.paths),
    state,
    approver,
  });
  await inEachRoot(runtime, async (control) => {
    if (state === "discarded") return discard(control, id);
    requireAcceptable(control, id);
    await accept(control, id);
  });
  return change;
}

/** What a dead gate's command left is held first. */
async function inEachRoot(
  { checkpoints, recovery, store }: Runtime,
  work: (control: Control) => Promise<void> | void,
): Promise<void> {
  await recovery.run();
  for (const root of await rootsWithHeld(store.folder)) {
    const failure = await checkpoints.tracker(root).turn(async ({ control, look }) => {
      await look();
      // What was written before a failure must stay accepted.
      return (async () => work(control))().then(
        () => null,
        (error: unknown) => ({ error }),
      );
    });
    if (failure !== null) throw failure.error;
  }
}
