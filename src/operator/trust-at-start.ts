import { lstatSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { orNull } from "../errors.js";
import { decode } from "../policy/decode.js";
import { parsePolicyText } from "../policy/parse.js";
import { invalidPolicy } from "../policy/problems.js";
import type { Policy } from "../policy/types.js";
import { openStateFolder } from "../store/folder.js";
import { readPin, readRevision } from "../store/pins.js";
import { readBaseline, readPolicySource, withHome } from "../store/policy-source.js";
import { absolute, realFolder, trustPolicy } from "./pin.js";
import { spellingsOf, stepsOf } from "./spellings.js";

interface StartOptions {
  readonly policy: string;
  readonly workspace: string;
  readonly state: string;
}

/** Pins the file and its baseline as they are now. Nobody reviews them, so they must lie where no sandboxed command could have written. */
export async function trustAtStart(options: StartOptions): Promise<{ path: string; digest: string }> {
  const path = absolute(options.policy);
  const workspace = realFolder(options.workspace);
  const state = openStateFolder(options.state);
  const pinned = spellingsOf(path).flatMap((spelling) => readPin(state, spelling)?.digest ?? []);
  const earlier = [...new Set(pinned)].map((digest) => readRevision(state, digest));
  const refuseIfReached = (file: string): void => {
    refuseWithin(file, workspace, "the workspace");
    for (const policy of earlier) refuseIfWritable(file, policy, workspace, "the pinned policy");
  };
  refuseIfReached(path);
  const reviewed = readPolicySource(path);
  const policy = parsePolicyText(decode(reviewed, path), path, readBaseline);
  refuseIfWritable(path, policy, workspace, "the new policy");
  if (policy.baseline) {
    refuseIfReached(policy.baseline.path);
    refuseIfWritable(policy.baseline.path, policy, workspace, "the new policy");
  }
  return trustPolicy({ path, state, reviewed, digest: policy.digest });
}

function refuseIfWritable(file: string, { sandbox }: Policy, workspace: string, whose: string): void {
  for (const written of sandbox.write)
    refuseWithin(file, resolve(workspace, withHome(written)), `which ${whose} makes writable`);
  if (sandbox.unprotect.includes("hard-links") && (orNull(() => statSync(file).nlink) ?? 1) > 1)
    throw unreviewed(file, `it has another hard link, and ${whose} lets commands write through those`);
}

/** By identity, since a bind mount gives a folder a second name. */
function refuseWithin(file: string, root: string, what: string): void {
  const writable = orNull(() => statSync(root, { bigint: true }));
  const isRoot = (step: string): boolean => {
    const seen = orNull(() => lstatSync(step, { bigint: true }));
    return seen !== null && seen.dev === writable?.dev && seen.ino === writable.ino;
  };
  if (stepsOf(file).some(isRoot))
    throw unreviewed(file, `it lies in, or is reached through, ${root}, ${what}`);
}

function unreviewed(file: string, cause: string): Error {
  const message = `a command could have written this file: ${cause}. Move it elsewhere, or review it with \`sallyport trust\``;
  return invalidPolicy(file, [{ message }]);
}
