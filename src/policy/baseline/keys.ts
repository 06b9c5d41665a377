// For each key of a policy, what it means to tighten it. A key that is missing here does not compile.
import { isDeepStrictEqual } from "node:util";
import { DEFAULT_CHECKPOINTS } from "../checkpoints.js";
import { durationMsOf } from "../duration.js";
import type { CredentialInput, PolicyInput } from "../input.js";
import { isHook } from "../shell/hooks.js";
import { bytesOf } from "../size.js";
import { holdsHost, holdsPath, isInWorkspace } from "./within.js";

/** Where beneath its key a value is looser, and what would not have been. */
export interface Objection {
  readonly at?: readonly (string | number)[];
  readonly got: unknown;
  readonly expected: string;
}

/** `base` is the baseline's value, and `whole` the baseline. */
export interface Key<Value> {
  /** The baseline's value if it has none. Only for `object`, `merge` and messages. */
  readonly fallback?: Value;
  object(own: Value, base: Value | undefined, whole: PolicyInput): Objection[];
  /** Default: the policy's own value. */
  merge?(own: Value, base: Value | undefined, whole: PolicyInput): Value;
}

type Keys<Table> = { readonly [Name in keyof Table]-?: Key<NonNullable<Table[Name]>> };
type Tables = "sandbox" | "limits" | "entry" | "host" | "checkpoints" | "shell";
type Amount = string | number;

const DAY_MS: number = 24 * 3_600_000;

export const TOP_KEYS: Keys<Omit<PolicyInput, Tables>> = {
  $schema: { object: () => [] },
  extends: { object: () => [] },
  default: ranked(["allow", "ask", "deny"], "ask"),
  // A broker opens host entry, and an image brings its own programs.
  broker: fixed(),
  container: fixed(),
  // The baseline judges every request itself. `looserRules` finds those that it would overrule.
  rule: addedRules(),
  file_rule: addedRules(),
  credential: subset(
    holdsCredential,
    "one of the baseline's credentials, with its source and no more hosts or rules",
  ),
};

export const TABLE_KEYS: { readonly [Name in Tables]: Keys<NonNullable<PolicyInput[Name]>> } = {
  sandbox: {
    backend: {
      fallback: "auto",
      // Any other choice would pass over a stronger backend.
      object: (own, base) =>
        unless(
          own === base || (base === "auto" && own === "bubblewrap"),
          own,
          'the same, or "bubblewrap" for "auto"',
        ),
    },
    write: {
      fallback: ["."],
      object: (own, base = [], { sandbox }) =>
        each(
          own,
          (path) => isWritable(path, base, sandbox?.read),
          "a path that the baseline lets commands write",
        ),
    },
    read: {
      fallback: [],
      object: (own, base = [], whole) =>
        each(
          own,
          (path) =>
            isInWorkspace(path) || [...base, ...writesOf(whole)].some((root) => holdsPath(root, path)),
          "a path that the baseline lets commands read",
        ),
      // Inside a writable folder an entry keeps a path read-only, so it stays.
      merge: (own, base = [], whole) => [
        ...own,
        ...base.filter((path) => writesOf(whole).some((root) => holdsPath(root, path))),
      ],
    },
    hide: added(),
    env: subset(Object.is, "a name that the baseline lists"),
    set_env: {
      fallback: {},
      object: (own, base = {}, whole) =>
        Object.entries(own).flatMap(([name, got]) => {
          const isSet = Object.hasOwn(base, name);
          if (isSet ? base[name] === got : maySet(name, got, whole)) return [];
          return {
            at: [name],
            got,
            expected: isSet ? "the same value" : "a variable that the baseline lets a command set",
          };
        }),
      merge: (own, base) => ({ ...base, ...own }),
    },
    network: subset(holdsHost, "a host that the baseline lists"),
    deny_hosts: added(),
    read_only_hosts: added(),
    unlisted_hosts: ranked(["ask", "deny"], "deny"),
    publish: subset((base, own) => String(base) === String(own), "a port that the baseline publishes"),
    caches: ranked([true, false], true),
    unprotect: subset(Object.is, "a protection that the baseline lifts"),
  },
  limits: {
    timeout: atMost(durationMsOf),
    job_timeout: atMost(durationMsOf, ({ limits }) =>
      Math.max(DAY_MS, durationMsOf(limits?.timeout ?? "") ?? 0),
    ),
    memory: atMost(bytesOf),
    processes: atMost(Number),
    cpu_time: atMost(durationMsOf),
    file_size: atMost(bytesOf),
    open_files: atMost(Number),
    oom_score: atLeast(Number, 1000),
    // These four default to a share of the host, so a value must be as tight as that on any host.
    tmpfs_size: {
      object: (own, base, whole) =>
        base === undefined
          ? unless(false, own, "no value, since the default depends on the host")
          : atMost<string>(bytesOf).object(own, base, whole),
    },
    scratch_size: atMost(bytesOf, () => 10 * 1024 ** 3),
    disk_reserve: atLeast(bytesOf, "1GiB"),
    process_reserve: atLeast(Number, 1024),
  },
  entry: {
    occupied: ranked([true, false], false),
    idle_timeout: { ...atMost(durationMsOf), fallback: "15m" },
  },
  host: { unconfined: ranked([true, false], false) },
  // To keep more is tighter: more can be undone.
  checkpoints: {
    enabled: ranked([false, true], DEFAULT_CHECKPOINTS.enabled),
    max_age: atLeast(durationMsOf, `${DEFAULT_CHECKPOINTS.maxAgeMs / 3_600_000}h`),
    max_size: atLeast(bytesOf, `${DEFAULT_CHECKPOINTS.maxBytes / 1024 ** 3}GiB`),
    max_file_size: atLeast(bytesOf, `${DEFAULT_CHECKPOINTS.maxFileBytes / 1024 ** 3}GiB`),
  },
  shell: { allow: subset(Object.is, "an allowance that the baseline has") },
};

function unless(isTight: boolean, got: unknown, expected: string): Objection[] {
  return isTight ? [] : [{ got, expected }];
}

function each<Item>(items: readonly Item[], isTight: (item: Item) => boolean, expected: string): Objection[] {
  return items.flatMap((got, index) => (isTight(got) ? [] : { at: [index], got, expected }));
}

/** `order` starts with the loosest. */
function ranked<const Value>(order: readonly Value[], fallback: Value): Key<Value> {
  return {
    fallback,
    object: (own, base = fallback) =>
      unless(order.indexOf(own) >= order.indexOf(base), own, "the same or a stricter value"),
  };
}

function fixed<Value>(): Key<Value> {
  return { object: (own, base) => unless(isDeepStrictEqual(own, base), own, "the same table, or none") };
}

/** More entries only restrict, so both lists count. */
function added<Item>(): Key<readonly Item[]> {
  return { object: () => [], merge: (own, base = []) => [...own, ...base] };
}

/** A rule that the policy repeats counts once. */
function addedRules<Item extends { readonly id?: string }>(): Key<readonly Item[]> {
  return {
    object: () => [],
    merge: (own, base = []) => {
      const ids = new Set(own.flatMap(({ id }) => id ?? []));
      return [...own, ...base.filter(({ id }) => id === undefined || !ids.has(id))];
    },
  };
}

function subset<Item>(holds: (base: Item, own: Item) => boolean, expected: string): Key<readonly Item[]> {
  return {
    fallback: [],
    object: (own, base = []) => each(own, (item) => base.some((wide) => holds(wide, item)), expected),
  };
}

/** `read` gives `null` for "none". `unset` is the bound of a baseline that has no value. */
function atMost<Value extends Amount>(
  read: (value: Value) => number | null,
  unset: (whole: PolicyInput) => number = () => Infinity,
): Key<Value> {
  return {
    object: (own, base, whole) => {
      const bound = base === undefined ? unset(whole) : (read(base) ?? Infinity);
      const expected = base === undefined ? "no more than the default" : "no more";
      return unless((read(own) ?? Infinity) <= bound, own, expected);
    },
  };
}

function atLeast<Value extends Amount>(
  read: (value: Value) => number | null,
  fallback: NoInfer<Value>,
): Key<Value> {
  return {
    fallback,
    object: (own, base = fallback) => unless((read(own) ?? 0) >= (read(base) ?? 0), own, "no less"),
  };
}

function writesOf({ sandbox }: PolicyInput): readonly string[] {
  return sandbox?.write ?? ["."];
}

/** The nearest entry above a path decides, and `write` wins a tie. */
function isWritable(path: string, writes: readonly string[], reads: readonly string[] = []): boolean {
  const above = reads.filter((root) => holdsPath(root, path));
  return writes.some((root) => holdsPath(root, path) && above.every((read) => holdsPath(read, root)));
}

/** A variable can make an allowed program run something else, so the policy may set only what a command may. */
function maySet(name: string, value: string, { default: decision, sandbox, shell }: PolicyInput): boolean {
  if (sandbox?.env?.includes(name)) return true;
  const isOpen = decision === "allow" || shell?.allow?.includes("variables") === true;
  return isOpen && name !== "PATH" && !isHook(name, value);
}

function holdsCredential(base: CredentialInput, own: CredentialInput): boolean {
  const sourceOf = ({ hosts: _hosts, rules: _rules, ...source }: CredentialInput): object => source;
  return (
    isDeepStrictEqual(sourceOf(base), sourceOf(own)) &&
    own.hosts.every((host) => base.hosts.some((wide) => holdsHost(wide, host))) &&
    (base.rules === undefined || own.rules?.every((id) => base.rules?.includes(id)) === true)
  );
}
