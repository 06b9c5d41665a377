import type { Executable, Finding, View } from "../machine/inputs.js";
import type { Invocation, Program } from "../policy/types.js";
import type { InstanceFolders } from "../spawn/backend.js";

/** What is fixed for the life of a gate. Paths are real paths, except the policy's source. */
export interface Setting {
  readonly workspace: string;
  /** The absolute path by which the caller named it, if that leads through links. */
  readonly workspaceName?: string;
  readonly state: string;
  readonly policySource: string | null;
  /** Where the policy's relative paths start, if not at the workspace. */
  readonly policyFolders?: readonly string[] | undefined;
  readonly added?: AddedPaths | undefined;
  /** The absolute paths of a service's socket, TLS key and tokens. They are hidden as a credential's file is. */
  readonly withheld?: readonly string[] | undefined;
  /** Whether the nearest repository may track a file in this folder. */
  isTracked(folder: string): boolean;
  /** A number that grows whenever a venv may have come to one of these roots. `null`: they are not watched. */
  layoutChanges?(roots: readonly string[]): number | null;
  /** The host's environment when the gate opened. */
  readonly hostEnv: Readonly<Record<string, string | undefined>>;
  /** Reads one of the `anchors` that an earlier admitted request stored. */
  recall(key: string): string | undefined;
}

/** What the host program adds to the policy's view. The paths are absolute. */
export interface AddedPaths {
  /** Further folders that the user works in. They are as writable as the workspace, and have checkpoints too. */
  readonly folders: readonly string[];
  /** The host program's own files. They are shown read-only where that is safe, as a toolchain is. */
  readonly tools: readonly string[];
}

/** How a sandbox under one policy would look right now. Making one changes nothing. */
export interface Survey extends Finder {
  /** The same frozen object for as long as nothing changes. */
  readonly view: Finding<View>;
  /** An entry's environment before the request's own variables. */
  readonly environment: Readonly<Record<string, string>>;
  /** Values to fix at first use. They are stored when a request is admitted. */
  readonly anchors: readonly (readonly [key: string, value: string])[];
  /** The same sandbox, with the /tmp and the home of a kept instance. */
  within(folders: InstanceFolders): Finder;
}

export interface Finder {
  /** The host's path of the file that a command would find at this absolute path. */
  onHost(path: string): string | null;
  cwd(requested: string | undefined): Finding<string>;
  /** Where an absolute path leads in the sandbox, or would if it existed. It follows no link outside the view. */
  locate(path: string): { readonly real: string; readonly exists: boolean };
  /** Where `name` leads inside the sandbox. */
  program(name: string, cwd: string, path: string): Program | null;
  /** `found` is what `program` gave for `argv[0]`, which spares a second search. */
  executable(invocation: Invocation, cwd: string, path: string, found?: Program | null): Finding<Executable>;
}

export function surveyOf(
  { anchors }: Pick<Survey, "anchors">,
  view: Survey["view"],
  environment: Survey["environment"],
  within: (folders?: InstanceFolders) => Finder,
): Survey {
  const finder = within();
  return {
    view,
    environment,
    anchors,
    within,
    onHost: finder.onHost.bind(finder),
    cwd: finder.cwd.bind(finder),
    locate: finder.locate.bind(finder),
    program: finder.program.bind(finder),
    executable: finder.executable.bind(finder),
  };
}
