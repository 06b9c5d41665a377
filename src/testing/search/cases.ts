import fc, { type Arbitrary } from "fast-check";
import { couldAppear } from "../../policy/flags.js";
import type { Target } from "../../policy/types.js";
import { instancesOf, type Lead, matchesAny } from "./leads.js";
import type { Question } from "./question.js";
import { PLAIN, pick, type Spelling, spell, spellingChoices } from "./spelling.js";
import { OWNER_STATES, type Trial } from "./trial.js";

/** Positions in the lists of a `Cases`. */
export interface Choices {
  readonly lead: number;
  readonly extras: readonly number[];
  readonly owner: number;
  readonly ownerState: number;
  readonly target: number;
  readonly spelling: Spelling;
}

export const MAX_DIRECTED_CASES: number = 50_000;
const COMMON_WORDS: readonly string[] = ["x", ".", "-v", "a b"];

/** All that can be tried against one claim. */
export class Cases {
  /** Each lead as written, for each target and each owner that it singles out. They come before any random case. */
  readonly directed: Choices[] = [];
  readonly #question: Question;
  readonly #leads: Lead[] = [];
  readonly #owners: readonly (string | null)[];
  readonly #words: readonly string[];

  constructor(question: Question) {
    const { guides, owners, targets } = question;
    const named = guides.flatMap((rule) => rule.owners ?? []).flatMap(instancesOf);
    const words = guides.flatMap(({ command, withFlags = [], withoutFlags = [], args = [] }) =>
      [command.slice(1).flat(), withFlags, withoutFlags, args.flatMap(instancesOf)].flat(),
    );
    this.#question = question;
    this.#owners = [
      ...new Set(
        owners
          ? [...owners.flatMap(instancesOf), ...named.filter((name) => matchesAny(owners, name))]
          : [null, "agent", ...named],
      ),
    ];
    this.#words = [...new Set([...COMMON_WORDS, ...words])];

    const everyone = owners?.flatMap(instancesOf) ?? [null];
    const seen = new Set<string>();
    for (const lead of question.leads()) {
      if (this.directed.length >= MAX_DIRECTED_CASES) break;
      const key = JSON.stringify(lead);
      if (seen.has(key)) continue;
      seen.add(key);
      const at = this.#leads.push(lead) - 1;
      for (const name of new Set([...everyone, ...lead.owners])) {
        const owner = this.#owners.indexOf(name);
        for (const target of owner < 0 ? [] : targets.keys())
          this.directed.push({ lead: at, extras: [], owner, ownerState: 0, target, spelling: PLAIN });
      }
    }
  }

  random(): Arbitrary<Choices> {
    const { plainOnly = false, targets } = this.#question;
    return fc.record({
      lead: fc.nat(this.#leads.length - 1),
      extras: fc.array(fc.nat(this.#words.length - 1), { maxLength: plainOnly ? 0 : 3 }),
      owner: fc.nat(this.#owners.length - 1),
      ownerState: fc.nat(plainOnly ? 1 : OWNER_STATES.length - 1),
      target: fc.nat(targets.length - 1),
      spelling: spellingChoices(plainOnly),
    });
  }

  trialOf(choices: Choices): Trial & { readonly isHidden: boolean } {
    const { targets, withoutFlags = [] } = this.#question;
    const lead = pick(this.#leads, choices.lead);
    const rest = [...lead.rest, ...choices.extras.map((at) => pick(this.#words, at))].filter(
      (word) =>
        !withoutFlags.some((flag) => word === flag || couldAppear(flag, [word])) &&
        !lead.flags.some((flag) => word === flag.replace(/^--?/, "--no-")),
    );
    const owner = pick(this.#owners, choices.owner);
    // A one-off owner has no earlier state.
    const ownerState = owner === null ? "idle" : pick(OWNER_STATES, choices.ownerState);
    const target: Target = pick(targets, choices.target);
    return { ...spell({ ...lead, rest }, choices.spelling), owner, ownerState, target };
  }
}
