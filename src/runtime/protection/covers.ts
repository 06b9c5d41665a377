import type { View } from "../../machine/inputs.js";
import type { Cover, Covering } from "../../spawn/covers/types.js";
import { type GitRule, gitRulesCover } from "../../workspace/control/git-view.js";
import type { GuardedRoot } from "../../workspace/control/guarded-root.js";
import type { Planned } from "../../workspace/control/plan.js";
import { coversOfView, type ViewCover } from "./view-covers.js";

/** By the first rule. A plan, with its rules, serves one view for as long as nothing changes. */
const gitCovers: WeakMap<GitRule, { readonly rules: readonly GitRule[]; readonly planned: Planned }> =
  new WeakMap();

/** The covers of one sandbox: those that it needs, and those that it has. */
export class Covers {
  /** By identity. */
  readonly #applied: Map<string, Planned> = new Map();
  readonly #givenUp: Set<string> = new Set();
  /** Every path that has been covered. */
  readonly paths: Set<string> = new Set();
  readonly #view: View;
  readonly #firstOfView: readonly ViewCover[];
  readonly #roots: readonly GuardedRoot[];

  constructor(view: View, roots: readonly GuardedRoot[]) {
    this.#view = view;
    this.#roots = roots;
    this.#firstOfView = coversOfView(view);
    for (const planned of this.#firstOfView) if (planned.isBuilt) this.#record(planned);
  }

  has({ cover }: Planned): boolean {
    return this.#applied.has(cover.identity) || this.paths.has(cover.path);
  }

  pathOf(identity: string): string {
    return this.#applied.get(identity)?.cover.path ?? identity;
  }

  isGivenUp({ cover }: Planned): boolean {
    return this.#givenUp.has(cover.identity);
  }

  giveUp({ cover }: Planned): void {
    this.#givenUp.add(cover.identity);
  }

  /** Those that the sandbox is built for. */
  first(): Planned[] {
    return this.#missing(this.#firstOfView);
  }

  /** Those that are not in place, or whose private copies are out of date. */
  needed(): Planned[] {
    return this.#missing(coversOfView(this.#view));
  }

  #missing(ofView: readonly Planned[]): Planned[] {
    const planned = new Map<string, Planned>();
    for (const each of this.#roots.flatMap((root) => root.wanted()).concat(ofView, this.#forGit()))
      if (!planned.has(each.cover.path) && !this.isGivenUp(each)) planned.set(each.cover.path, each);
    return [...planned.values()].filter(({ cover, source, masks }) => {
      const root = this.#roots.find(({ applied }) => applied.has(cover.identity));
      const applied = root?.applied.get(cover.identity) ?? this.#applied.get(cover.identity);
      if (applied === undefined) return true;
      if (applied.cover.kind === cover.kind) return applied.source !== source;
      // The view has only made it read-only, which hides nothing.
      return masks && "isBuilt" in applied && applied.cover.kind === "read";
    });
  }

  /** Gives those that could not be made. */
  async apply(covering: Covering, needed: readonly Planned[]): Promise<Planned[]> {
    const missed: readonly Cover[] = await covering.apply(needed.map(({ cover }) => cover));
    const identities = new Set(missed.map(({ identity }) => identity));
    for (const planned of needed) if (!identities.has(planned.cover.identity)) this.#record(planned);
    return needed.filter(({ cover }) => identities.has(cover.identity));
  }

  #record(planned: Planned): void {
    const { identity, path } = planned.cover;
    this.paths.add(path);
    // A second name of a file that is covered already.
    if (this.#applied.has(identity) && planned.cover.kind === "hide") return;
    this.#applied.set(identity, planned);
    this.#roots.find(({ plan }) => plan?.covers.get(path) === planned)?.applied.set(identity, planned);
  }

  #forGit(): Planned[] {
    const rules = this.#roots.flatMap(
      (root) => root.plan?.rules.filter((rule) => root.isWanted(rule.path)) ?? [],
    );
    const first = rules[0];
    if (first === undefined) return [];
    const last = gitCovers.get(first);
    if (last?.rules.length === rules.length && last.rules.every((rule, at) => rule === rules[at]))
      return [last.planned];
    const source = rules.map(({ path, isTracked, filter }) => `${path}\0${isTracked}${filter}`).join();
    const planned: Planned = {
      cover: gitRulesCover(rules, this.#view),
      parent: "",
      use: "control",
      masks: false,
      source,
    };
    gitCovers.set(first, { rules, planned });
    return [planned];
  }
}
