import { resolve } from "node:path/posix";
import { isDeepStrictEqual } from "node:util";
import { FILE_OPERATIONS } from "../../policy/bounds.js";
import { evaluateFile, type FileSubject } from "../../policy/files.js";
import { STRICTNESS } from "../../policy/shell/judge.js";
import type { FileRule } from "../../policy/types.js";
import { type LoadedPolicy, locateRule } from "../claims/load.js";
import type { Counterexample } from "../claims/types.js";
import { instancesOf, matchesAny } from "./leads.js";
import type { Question } from "./question.js";

const WORKSPACE: string = "/workspace";

/** For `no_looser_than`: a file operation that changed file rules judge more loosely. It tries the rules' own paths. */
export function looserFileOperation(
  loaded: LoadedPolicy,
  { older, targets, owners }: Question,
): Counterexample | null {
  const { policy } = loaded;
  if (
    older === undefined ||
    !targets.includes("sandbox") ||
    (isDeepStrictEqual(older.fileRules, policy.fileRules) &&
      older.baseline?.lendsRules === policy.baseline?.lendsRules)
  )
    return null;
  for (const subject of subjectsOf([...(policy.fileRules ?? []), ...(older.fileRules ?? [])], owners)) {
    const { decision, message, rules } = evaluateFile(policy, subject);
    const before = evaluateFile(older, subject).decision;
    if (STRICTNESS[decision] >= STRICTNESS[before]) continue;
    const { operation, path, owner } = subject;
    return {
      request: {
        argv: ["sallyport", "files", operation, path],
        ...(owner !== null && { owner }),
        target: "sandbox",
      },
      file: { operation, path },
      ...{ ownerState: "idle", mode: "fresh-instance", decision, before, message, shrinks: 0 },
      rules: rules.map(({ id }) => locateRule(loaded, id)),
    };
  }
  return null;
}

function* subjectsOf(
  rules: readonly FileRule[],
  claimed: readonly string[] | undefined,
): Generator<FileSubject> {
  const named = [...(claimed ?? []), ...rules.flatMap(({ owners = [] }) => owners)].flatMap(instancesOf);
  const owners = claimed ? named.filter((owner) => matchesAny(claimed, owner)) : [null, ...named];
  const paths = rules
    .flatMap(({ paths: globs = ["./x", "/x"] }) => globs.flatMap(instancesOf))
    .map((path) => resolve(WORKSPACE, path));
  for (const path of new Set(paths.flatMap((each) => [each, resolve(each, "x")])))
    for (const owner of new Set(owners))
      for (const operation of FILE_OPERATIONS)
        yield {
          operation,
          path,
          realPath: path,
          makesFolder: false,
          workspace: WORKSPACE,
          base: WORKSPACE,
          owner,
        };
}
