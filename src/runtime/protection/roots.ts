import type { Plan } from "../../machine/plan.js";
import { bytesOf, isWithinAny } from "../../paths.js";
import type { Protection } from "../../policy/types.js";
import type { RequestKey } from "../../store/entries.js";
import { perView } from "../../view/per-view.js";
import { sight } from "../../view/stamp.js";
import type { Terms } from "../../workspace/control/terms.js";
import { ROOT } from "../../workspace/names.js";
import { outermostOf, writableUnder, writtenOutside } from "../../workspace/scope.js";

type Place = Pick<Terms, "inner"> & Pick<Terms["guard"], "roots" | "writable"> & { readonly root: string };

/** The folders that are looked through for one entry: the workspace, the writable ones, and the project around them. */
export function termsByRoot(
  key: RequestKey,
  plan: Pick<Plan, "view" | "uid" | "background">,
  lifted: readonly Protection[],
): Map<string, Terms> {
  const { view, uid, background: isBackground } = plan;
  const { id, workspace, owner } = key;
  const others = [...writtenOutside(view, workspace), ...(view.narrowed ?? [])].filter(isFolder);
  const terms = new Map<string, Terms>();
  for (const { root, roots, writable, inner } of placesOf(view, workspace, others)) {
    const guard = { id, workspace, owner, isBackground, lifted, roots, writable, covers: {} };
    terms.set(root, { view, uid, inner, guard });
  }
  return terms;
}

const placesOf = perView((view, workspace: string, others: readonly string[]): Place[] => {
  const mounts = view.mounts.filter((mount) => !("isLate" in mount));
  const outermost = outermostOf([workspace, ...others]);
  const roots = outermost.map(bytesOf);
  const places = outermost.map(
    (root): Place => ({ root, roots, writable: writableUnder(root, mounts), inner: [] }),
  );
  const { project } = view;
  if (project === undefined || isWithinAny(project, outermost)) return places;
  return [...places, { root: project, roots, writable: { [ROOT]: false }, inner: roots }];
});

function isFolder(path: string): boolean {
  const seen = sight(path);
  return typeof seen !== "string" && seen.isDirectory();
}
