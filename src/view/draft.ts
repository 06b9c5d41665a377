import { resolve } from "node:path";
import { mappedUidOf } from "../machine/identity.js";
import type { Obeyed } from "../machine/inputs.js";
import type { Credential, Policy } from "../policy/types.js";
import { MountTable } from "./mount-table.js";
import { Obstructed } from "./obstructed.js";
import type { Setting } from "./survey.js";
import { type Trace, trace } from "./trace.js";
import { TrackedFiles } from "./tracked-files.js";
import { userHomes } from "./user-home.js";

/** What the steps that make one view share. */
export class Draft {
  readonly setting: Setting;
  sandbox: Policy["sandbox"];
  readonly credentials: readonly Credential[];
  /** The files of the policy and of its baseline. */
  readonly policyFiles: readonly string[];
  /** The baseline, as a policy with no rules. */
  readonly baseline: Policy | null;
  /** The UID of commands, if it is not the gate's. */
  readonly mappedUid: number | null;
  readonly homes: readonly string[];
  /** The one that `~` means. */
  readonly home: string | null;
  readonly table: MountTable = new MountTable();
  /** Checked again for every request. */
  readonly files: TrackedFiles = new TrackedFiles();
  /** Files that no command can change, such as toolchains. They are checked less often. */
  readonly stableFiles: TrackedFiles = new TrackedFiles();
  /** Real paths under which a command may have written anything, even where a mount protects it today. */
  readonly writable: string[] = [];
  /** The real paths that the policy asks for, and the workspace. */
  readonly roots: string[] = [];
  /** Folders in which a command of this project may have made a link, though from another workspace. */
  readonly plantable: string[] = [];
  /** The working tree around the workspace, if it is shown read-only. */
  project: string | null = null;
  /** The workspace's repository, if its git folder lies outside the workspace and is mounted. */
  checkout: { readonly top: string; readonly own: string; readonly common: string } | null = null;
  /** The real paths of the added folders that are writable. */
  readonly added: string[] = [];
  /** See `View.narrowed`. */
  readonly narrowed: string[] = [];
  readonly obeyed: Obeyed[] = [];
  readonly hidden: string[] = [];
  readonly dotenvKeys: [file: string, key: string][] = [];
  readonly anchors: [key: string, value: string][] = [];

  constructor(setting: Setting, policy: Policy) {
    this.setting = setting;
    this.sandbox = policy.sandbox;
    const { baseline } = policy;
    // The source of a credential that the policy leaves out stays hidden.
    this.credentials = (baseline?.settings ?? policy).credentials ?? [];
    this.policyFiles = [setting.policySource ?? [], baseline?.path ?? []].flat();
    this.baseline = baseline ? { ...baseline.settings, digest: policy.digest, rules: [] } : null;
    this.mappedUid = mappedUidOf(policy);
    this.homes = userHomes(setting.hostEnv.HOME);
    this.home = this.homes[0] ?? null;
  }

  /** A policy's path, made absolute. */
  expand(written: string, from: string = this.setting.workspace): string {
    if (written !== "~" && !written.startsWith("~/")) return resolve(from, written);
    if (this.home !== null) return resolve(this.home, `.${written.slice(1)}`);
    throw new Obstructed("The policy names a path in the home folder, and this user has none.", "Set HOME.");
  }

  alsoHide(paths: readonly string[]): void {
    this.sandbox = { ...this.sandbox, hide: [...new Set([...this.sandbox.hide, ...paths])] };
  }

  /** Traces one of Sallyport's own paths. It is checked for every request only if a command could change it. */
  traceOwn(path: string): Trace {
    const traced = trace(path, this.stableFiles);
    const isNear = [traced.real, ...traced.steps].some((step) => this.table.isWritable(step));
    return isNear ? trace(path, this.files) : traced;
  }
}
