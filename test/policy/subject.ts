import { evaluate, programNames } from "../../src/policy/evaluate.js";
import { parsePolicyObject } from "../../src/policy/parse.js";

export const at = (path, realPath = path, writable = false) => ({ path, realPath, writable });

const INSTALLED = {
  git: at("/usr/bin/git"),
  "/usr/bin/git": at("/usr/bin/git"),
  "/bin/git": at("/bin/git", "/usr/bin/git"),
  "/opt/git": at("/opt/git"),
  "./git": at("/work/git", "/work/git", true),
  "./alias": at("/work/alias", "/usr/bin/git", true),
  "/opt/alias": at("/opt/alias", "/usr/bin/git"),
  make: at("/usr/bin/make"),
  go: at("/bin/go", "/bin/busybox"),
  "./tool": at("/opt/tool"),
  eslint: at("/work/node_modules/.bin/eslint", "/work/node_modules/eslint/cli.js", true),
};
export const INSTALLED_NAMES = Object.keys(INSTALLED);

/** `request` is bash text or an argv. */
export function subjectFor(request, rest = {}) {
  const invocation = typeof request === "string" ? { command: request } : { argv: request };
  const programs = new Map(programNames(invocation).map((name) => [name, INSTALLED[name] ?? null]));
  return { invocation, target: "sandbox", owner: null, envNames: [], programs, ...rest };
}

export const judge = (input, request, rest) => evaluate(parsePolicyObject(input), subjectFor(request, rest));

/** A rule from its words, as in `deny("git push")`. */
const ruleTo = (decision) => (words, keys) => ({ decision, command: words.split(" "), ...keys });
export const [allow, ask, deny] = ["allow", "ask", "deny"].map(ruleTo);
