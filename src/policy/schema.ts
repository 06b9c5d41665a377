import { z } from "zod";
import { FILE_OPERATIONS, MAX_SOCKET_PATH_BYTES, MAX_UID, MAX_WORDS } from "./bounds.js";
import { checkCommandWords, flagName, glob } from "./command-words.js";
import { checkContainerAgrees, containerSchema } from "./container-schema.js";
import { checkCredentialsAgree, credentialSchema, MAX_CREDENTIALS } from "./credential-schema.js";
import { describe } from "./describe.js";
import { DESTINATION_FORM, PUBLICATION_FORM, parseAllowance, parsePublication } from "./destination.js";
import { DURATION_FORM, durationMsOf } from "./duration.js";
import {
  expected,
  list,
  matching,
  nonEmpty,
  oneOf,
  oneOrMany,
  table,
  text,
  valuesByName,
  wholeNumber,
} from "./fields.js";
import type { PolicyInput, RuleInput } from "./input.js";
import { bytesOf, SIZE_FORM, SIZE_PATTERN } from "./size.js";

const MAX_RULES = 20_000;
const MAX_LIST_LENGTH = 1024;
const MAX_PUBLISHED = 32;
const MAX_COUNT = 1_000_000;

const DURATION_PATTERN = "^\\d+(\\.\\d+)?(ms|s|m|h)$";
const GLOB = /[*?]|\[.*\]|\{.*\}|^!/;
const NO_GLOB = expected(
  'a literal path (a glob would match nothing: only hide takes one, with "*" in a name or "**" for any folders)',
);

const pathText = text("a path")
  .refine((path) => path !== "", expected('a path ("." is the workspace)'))
  .refine((path) => !/^~[^/]/.test(path), expected('"~" or "~/..." ("~user" is not supported)'))
  .refine((path) => !/\$[A-Z_]{2}|\$\{/.test(path), expected("a path without variables (none is expanded)"));
const literalPath = pathText.refine((path) => !GLOB.test(path), NO_GLOB);
const hiddenPath = pathText.refine(
  (path) => !/[^/]\*\*|\*\*[^/]|\*.*\/\.\.(\/|$)/s.test(path) && !GLOB.test(path.replaceAll("*", "x")),
  NO_GLOB,
);

const variableName = matching(
  text("a variable name"),
  /^[A-Za-z_]\w*$/,
  'a variable name such as "CI", with no value or wildcard',
);
const destination = text("a destination").refine(
  (value) => parseAllowance(value) !== null,
  expected(DESTINATION_FORM),
);
const publication = z
  .custom<number | string>(
    (value) => ["number", "string"].includes(typeof value) && parsePublication(String(value)) !== null,
    expected(PUBLICATION_FORM),
  )
  .meta({ type: ["integer", "string"] });
const size = text(SIZE_FORM)
  .refine((value) => bytesOf(value) !== null, expected(SIZE_FORM))
  .meta({ pattern: SIZE_PATTERN.source });
const duration = text(DURATION_FORM)
  .refine((value) => durationMsOf(value) !== null, expected(DURATION_FORM))
  .meta({ pattern: DURATION_PATTERN });
const sizeOrNone = orNone(bytesOf, SIZE_FORM, SIZE_PATTERN.source);
const socketPath = text("a socket's path").refine(
  (path) => path.startsWith("/") && Buffer.byteLength(path) <= MAX_SOCKET_PATH_BYTES,
  expected(`an absolute path of at most ${MAX_SOCKET_PATH_BYTES} bytes`),
);
const uid = wholeNumber("a UID: a whole number from 0", 0, MAX_UID);
const flag = z.boolean(expected("true or false"));
const decision = oneOf("allow", "ask", "deny");

const alternatives = nonEmpty(
  list(text("a word"), "a word or a list of alternative words", MAX_LIST_LENGTH),
  "at least one alternative",
);
const position = oneOrMany(alternatives);
const command = nonEmpty(
  list(position, 'a list of words such as ["git", "status"]', MAX_WORDS),
  "at least a program's name",
)
  .superRefine(checkCommandWords)
  .meta({ description: "A prefix of argv. An inner list gives alternatives for one word." });

const examples = list(text("shell text"), 'a list of examples such as ["git status"]', MAX_WORDS);

const id = text("a name")
  .refine(
    (id) => /^[^#\p{C}]\P{C}{0,127}$/u.test(id),
    expected('1 to 128 printable characters, not starting with "#"'),
  )
  .optional();
const reason = text("text")
  .refine((reason) => !/(?![\t\r\n])[\p{Cc}\p{Bidi_Control}]/u.test(reason), expected("printable text"))
  .optional();
const owners = condition(glob, "globs", "The rule applies only to owners whose name matches.");

const rule = table({
  id,
  decision,
  command,
  with_flags: condition(flagName, "flags", "All of these flags must appear."),
  without_flags: condition(flagName, "flags", "None of these flags may appear."),
  args: condition(glob, "globs", "An allow needs every argument to match; an ask or a deny, any argument."),
  owners,
  target: oneOf("sandbox", "host").optional(),
  reason,
  match: examples.describe("Shell text that this rule must decide. Checked at load.").optional(),
  not_match: examples.describe("Shell text that this rule must not decide. Checked at load.").optional(),
}).superRefine(checkFlagsAgree);

const rulePath = glob.refine(
  (path) => !/^~|(^|\/)\.\.(\/|$)/.test(path),
  expected('a path that is absolute or relative to the workspace, without "~" or ".."'),
);
const fileRule = table({
  id,
  decision,
  operations: condition(oneOf(...FILE_OPERATIONS), "operations", "Default: all of them."),
  paths: condition(rulePath, "globs", "Each covers what lies beneath it too. Default: every path."),
  owners,
  reason,
});

/** Each key by itself. What a policy inherits may be needed to tell whether they agree. */
export const keysSchema: z.ZodType<PolicyInput> = table({
  extends: literalPath.describe("A baseline's file, which this policy can only tighten.").optional(),
  default: decision.describe("For sandbox commands that no rule covers.").optional(),
  sandbox: table({
    backend: oneOf("auto", "bubblewrap", "landlock", "container").optional(),
    write: optionalList(literalPath, "paths"),
    read: optionalList(literalPath, "paths"),
    hide: optionalList(hiddenPath, "paths"),
    env: optionalList(variableName, "variable names"),
    set_env: valuesByName(variableName, text("a string"), MAX_LIST_LENGTH).optional(),
    network: optionalList(destination, "destinations"),
    deny_hosts: optionalList(destination, "destinations"),
    read_only_hosts: optionalList(destination, "destinations"),
    unlisted_hosts: oneOf("ask", "deny").optional(),
    publish: list(publication, "a list of ports", MAX_PUBLISHED).optional(),
    caches: flag.optional(),
    unprotect: optionalList(
      oneOf(
        "git-config",
        "git-hooks",
        "git-credentials",
        "agent-settings",
        "editor-settings",
        "policy",
        "programs",
        "dotenv",
        "sockets",
        "hard-links",
        "closed-folders",
        "node-modules",
      ),
      "protections",
    ),
  }).optional(),
  limits: table({
    timeout: duration.optional(),
    job_timeout: orNone(durationMsOf, DURATION_FORM, DURATION_PATTERN).optional(),
    memory: size.optional(),
    processes: wholeNumber(`a whole number from 1 to ${MAX_COUNT}`, 1, MAX_COUNT).optional(),
    cpu_time: duration.optional(),
    file_size: size.optional(),
    open_files: wholeNumber(`a whole number from 8 to ${MAX_COUNT}`, 8, MAX_COUNT).optional(),
    oom_score: wholeNumber("a whole number from 0 to 1000", 0, 1000).optional(),
    tmpfs_size: sizeOrNone.optional(),
    scratch_size: sizeOrNone.optional(),
    disk_reserve: sizeOrNone.optional(),
    process_reserve: wholeNumber(`a whole number from 0 to ${MAX_COUNT}`, 0, MAX_COUNT).optional(),
  }).optional(),
  entry: table({ occupied: flag.optional(), idle_timeout: duration.optional() }).optional(),
  host: table({ unconfined: flag.optional() }).optional(),
  broker: table({ socket: socketPath, uid }).optional(),
  container: containerSchema.optional(),
  checkpoints: table({
    enabled: flag.optional(),
    max_age: duration.optional(),
    max_size: size.optional(),
    max_file_size: size.optional(),
  }).optional(),
  shell: table({
    allow: optionalList(oneOf("redirects", "project-programs", "variables"), "allowances"),
  }).optional(),
  rule: list(rule, "a list of rules ([[rule]] in TOML)", MAX_RULES).optional(),
  file_rule: list(fileRule, "a list of rules ([[file_rule]] in TOML)", MAX_LIST_LENGTH).optional(),
  credential: list(
    credentialSchema({ variableName, destination, literalPath }),
    "a list of credentials ([[credential]] in TOML)",
    MAX_CREDENTIALS,
  ).optional(),
  $schema: text("a path or URL").optional(),
});

export const policySchema: z.ZodType<PolicyInput> = keysSchema
  .superRefine(checkUniqueIds)
  .superRefine(checkCredentialsAgree)
  .superRefine(checkContainerAgrees);

/** For a limit that has a default, which "none" lifts. */
function orNone(read: (value: string) => number | null, form: string, pattern: string): z.ZodType<string> {
  const either = `${form}, or "none"`;
  return text(either)
    .refine((value) => value === "none" || read(value) !== null, expected(either))
    .meta({ pattern: `^none$|${pattern}` });
}

function optionalList<Item>(item: z.ZodType<Item>, what: string): z.ZodOptional<z.ZodType<Item[]>> {
  return list(item, `a list of ${what}`, MAX_LIST_LENGTH).optional();
}

/** An empty list could mean "any" or "none", so it is refused. */
function condition<Item>(
  item: z.ZodType<Item>,
  what: string,
  description: string,
): z.ZodOptional<z.ZodType<Item[]>> {
  return nonEmpty(list(item, `a list of ${what}`, MAX_WORDS), "at least one entry (or leave the key out)")
    .describe(description)
    .optional();
}

function checkFlagsAgree(rule: RuleInput, context: z.RefinementCtx): void {
  const both = rule.without_flags?.find((name) => rule.with_flags?.includes(name));
  if (both === undefined) return;
  const message = `${describe(both)} is also in with_flags, so the rule could never match`;
  context.addIssue({ code: "custom", path: ["without_flags"], message });
}

function checkUniqueIds(policy: Pick<PolicyInput, "rule" | "file_rule">, context: z.RefinementCtx): void {
  const seen = new Set<string>();
  for (const key of ["rule", "file_rule"] as const) {
    for (const [index, { id }] of (policy[key] ?? []).entries()) {
      if (id === undefined) continue;
      if (seen.has(id)) {
        const message = `expected an id that no other rule has, got ${describe(id)} again`;
        context.addIssue({ code: "custom", path: [key, index, "id"], message });
      }
      seen.add(id);
    }
  }
}
