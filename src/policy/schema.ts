import { z } from "zod";
import { describe } from "./describe.js";
import { DURATION_FORM, durationMsOf } from "./duration.js";
import { expected, list, oneOf, table, text } from "./fields.js";
import type { PolicyInput, RuleInput } from "./types.js";

const MAX_RULES = 20_000;
const MAX_WORDS = 64;
const MAX_LIST_LENGTH = 1024;

const GLOB = /[*?]|\[.*\]|\{.*\}|^!/;
const NO_GLOB = expected(
  'a literal path (a glob would match nothing: only "*" in the last segment of a hide entry is supported)',
);

const pathText = text("a path")
  .refine((path) => path !== "", expected('a path ("." is the workspace)'))
  .refine((path) => !/^~[^/]/.test(path), expected('"~" or "~/..." ("~user" is not supported)'))
  .refine((path) => !/\$[A-Z_]{2}|\$\{/.test(path), expected("a path without variables (none is expanded)"));
const literalPath = pathText.refine((path) => !GLOB.test(path), NO_GLOB);
const hiddenPath = pathText.refine(
  (path) => !/\*\*|\*.*\//s.test(path) && !GLOB.test(path.replaceAll("*", "x")),
  NO_GLOB,
);

const variableName = text("a variable name").refine(
  (name) => /^[A-Za-z_]\w*$/.test(name),
  expected('a variable name such as "CI", with no value or wildcard'),
);
const destination = text("a destination").refine(
  (value) => /^[^\s\p{C}]+$/u.test(value),
  expected('a destination such as "example.org:443"'),
);
const duration = text(DURATION_FORM).refine((value) => durationMsOf(value) !== null, expected(DURATION_FORM));
const flag = z.boolean(expected("true or false"));
const decision = oneOf("allow", "ask", "deny");

const alternatives = list(text("a word"), "a word or a list of alternative words", MAX_LIST_LENGTH).refine(
  (words) => words.length > 0,
  expected("at least one alternative"),
);
const position = z.preprocess((word) => (typeof word === "string" ? [word] : word), alternatives);
const command = list(position, 'a list of words such as ["git", "status"]', MAX_WORDS)
  .refine((words) => words.length > 0, expected("at least a program's name"))
  .superRefine(checkProgramNames);

const rule = table({
  id: text("a name")
    .refine(
      (id) => /^[^#\p{C}]\P{C}{0,127}$/u.test(id),
      expected('1 to 128 printable characters, not starting with "#"'),
    )
    .optional(),
  decision,
  command,
  target: oneOf("sandbox", "host").optional(),
  reason: text("text")
    .refine((reason) => !/(?![\t\r\n])[\p{Cc}\p{Bidi_Control}]/u.test(reason), expected("printable text"))
    .optional(),
});

export const policySchema: z.ZodType<PolicyInput> = table({
  default: decision.optional(),
  sandbox: table({
    backend: oneOf("auto", "bubblewrap", "landlock", "container").optional(),
    write: optionalList(literalPath, "paths"),
    read: optionalList(literalPath, "paths"),
    hide: optionalList(hiddenPath, "paths"),
    env: optionalList(variableName, "variable names"),
    network: optionalList(destination, "destinations"),
    unprotect: optionalList(oneOf("git-config", "git-hooks", "node-modules"), "protections"),
  }).optional(),
  limits: table({ timeout: duration.optional() }).optional(),
  entry: table({ occupied: flag.optional() }).optional(),
  host: table({ unconfined: flag.optional() }).optional(),
  rule: list(rule, "a list of rules ([[rule]] in TOML)", MAX_RULES).superRefine(checkUniqueIds).optional(),
});

function optionalList<Item>(item: z.ZodType<Item>, what: string): z.ZodOptional<z.ZodType<Item[]>> {
  return list(item, `a list of ${what}`, MAX_LIST_LENGTH).optional();
}

/** `["git push"]` or `["*"]` would load, match nothing, and leave a deny without effect. */
function checkProgramNames([names = []]: string[][], context: z.RefinementCtx): void {
  const { error } = expected("one program's name or path, with no arguments, wildcard or ~");
  for (const name of names.filter((name) => /^$|^~|[*?]|\/$|^[^/]*\s|\s[^/]*$/.test(name))) {
    context.addIssue({ code: "custom", path: [0], message: error({ input: name }) });
  }
}

function checkUniqueIds(rules: RuleInput[], context: z.RefinementCtx): void {
  const seen = new Set<string>();
  for (const [index, { id }] of rules.entries()) {
    if (id === undefined) continue;
    if (seen.has(id)) {
      const message = `expected an id that no other rule has, got ${describe(id)} again`;
      context.addIssue({ code: "custom", path: [index, "id"], message });
    }
    seen.add(id);
  }
}
