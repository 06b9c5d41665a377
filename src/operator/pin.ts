import { realpathSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { codeOf } from "../errno.js";
import { messageOf } from "../errors.js";
import { expect } from "../expect.js";
import { MAX_PATH_BYTES } from "../paths.js";
import { BUILT_IN_POLICY } from "../policy/built-in.js";
import { decode } from "../policy/decode.js";
import { describe } from "../policy/describe.js";
import { sha256 } from "../policy/digest.js";
import type { PolicyInput } from "../policy/input.js";
import { invalidPolicy } from "../policy/problems.js";
import type { Baseline, Policy } from "../policy/types.js";
import { printable } from "../printable.js";
import { type Pin, type PolicyOrigin, readPin, readPinRecord, readRevision } from "../store/pins.js";
import { readBaseline, readPolicySource, refuseIfExposed } from "../store/policy-source.js";
import { findPolicy } from "./find.js";
import { claimPin, keepRevision, replacePin, unlessCorrupt } from "./records.js";
import { spellingsOf } from "./spellings.js";

interface PinOptions {
  /** A path, relative to the current folder, or a policy object. */
  readonly policy?: string | PolicyInput | undefined;
  /** A real path, as is `state`. */
  readonly workspace: string;
  readonly state: string;
}

/** Pins what the caller named, unless it is pinned already, and says where a gate finds its policy. */
export async function pinPolicy({ policy, workspace, state }: PinOptions): Promise<PolicyOrigin> {
  if (typeof policy === "string") return pinNamedFile(state, absolute(policy));
  if (policy !== undefined)
    return pinFixed(state, (await loadParser()).parsePolicyObject(policy, readPrivateBaseline));

  // Nobody named this file, so it is not pinned here, even if it links to a pinned file.
  return (
    findPolicy(workspace, state, (record) => claimPin(state, record)) ?? pinFixed(state, BUILT_IN_POLICY)
  );
}

/** Pins the file's current contents in place of whatever was pinned for it. */
export async function trustPolicy(options: {
  readonly path: string;
  readonly state: string;
  /** What the operator saw. If the file now holds anything else, nothing is pinned. */
  readonly reviewed?: Uint8Array;
  /** Of the revision that the operator saw, which covers the baseline too. */
  readonly digest?: string;
}): Promise<{ path: string; digest: string }> {
  const { state } = options;
  const path = absolute(options.path);
  const spellings = spellingsOf(path);
  const pin = await draftPin(state, path, spellings.pop() ?? path);
  const { reviewed, digest = pin.digest } = options;
  if (digest !== pin.digest || (reviewed !== undefined && sha256(reviewed) !== pin.sourceSha256)) {
    throw invalidPolicy(path, [{ message: "it changed during the review, and was not trusted" }]);
  }
  replacePin(state, pin);
  for (const spelling of spellings.reverse()) replacePin(state, { path: spelling, aliasOf: pin.path });
  return { path, digest: pin.digest };
}

/** What was last trusted at this absolute path. A damaged pin has none, and trusting mends it. */
export function pinnedTexts(state: string, path: string): { text: string; baseline?: Baseline } | null {
  for (const spelling of spellingsOf(path)) {
    const pin = unlessCorrupt(() => readPin(state, spelling));
    if (pin !== null)
      return { text: pin.text, baseline: unlessCorrupt(() => readRevision(state, pin.digest))?.baseline };
  }
  return null;
}

/** It is first use only if no spelling has a record. Otherwise a swapped link would get its target pinned. */
async function pinNamedFile(state: string, path: string): Promise<PolicyOrigin> {
  const spellings = spellingsOf(path);
  const known = spellings.find((spelling) => readPinRecord(state, spelling) !== null);
  const anchor = known ?? spellings.at(-1) ?? path;
  if (known === undefined) claimPin(state, await draftPin(state, path, anchor));
  for (const spelling of spellings.slice(0, spellings.indexOf(anchor)).reverse()) {
    claimPin(state, { path: spelling, aliasOf: anchor });
  }
  return { kind: "file", path };
}

function pinFixed(state: string, policy: Policy): PolicyOrigin {
  keepRevision(state, policy);
  return { kind: "fixed", policy };
}

/** The revision is stored first, so that no pin ever names a missing one. */
async function draftPin(state: string, path: string, realPath: string): Promise<Pin> {
  const bytes = readPolicySource(path);
  refuseIfExposed(path);
  const text = decode(bytes, path);
  const { policy, ruleLines } = (await loadParser()).parsePolicyWithLines(text, path, readPrivateBaseline);
  keepRevision(state, policy);
  return { path: realPath, digest: policy.digest, sourceSha256: sha256(bytes), text, ruleLines };
}

/** Whoever could write a baseline could loosen every policy that extends it. */
export function readPrivateBaseline(written: string, from: string | null): ReturnType<typeof readBaseline> {
  const baseline = readBaseline(written, from);
  refuseIfExposed(baseline.path);
  return baseline;
}

/** zod is slow to import, and neither the built-in policy nor a pinned file needs it. */
function loadParser(): Promise<typeof import("../policy/parse.js")> {
  return import("../policy/parse.js");
}

export function absolute(path: string): string {
  if (path !== "" && !path.includes("\0")) return resolve(path);
  throw invalidPolicy("policy", [{ message: `expected a file's path, got ${describe(path)}` }]);
}

/** A workspace must be a folder, and is known by its real path. */
export function realFolder(path: string): string {
  expect.text(path, "workspace", MAX_PATH_BYTES);
  try {
    if (!statSync(path).isDirectory()) throw new Error("it is not a folder");
    return realpathSync.native(path);
  } catch (error) {
    const cause = codeOf(error) === "ENOENT" ? "it does not exist" : messageOf(error);
    throw expect.error(printable(`workspace: cannot use "${path}": ${cause}.`));
  }
}
