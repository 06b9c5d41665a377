import { accessSync, constants } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import type { Executable, Finding } from "../../machine/inputs.js";
import type { Invocation, Program } from "../../policy/types.js";
import { SYSTEM_PATH } from "../../spawn/find-helper.js";
import { SANDBOX_HOME, SANDBOX_TMP } from "../../spawn/layout.js";
import type { Draft } from "./draft.js";
import { obstacle } from "./obstructed.js";
import { sight } from "./stamp.js";
import { GLANCE, type Trace, touches, trace } from "./trace.js";

const MAX_QUOTED_CHARACTERS: number = 200;

/** Finds folders and programs as a command would. No answer reveals whether something exists outside the view. */
export class Lookup {
  readonly #draft: Draft;
  /** The folders on the sandbox's own PATH to which no command can add a program. */
  readonly #firm: readonly string[];

  constructor(draft: Draft, firm: readonly string[]) {
    this.#draft = draft;
    this.#firm = firm;
  }

  cwd(requested: string | undefined): Finding<string> {
    const { workspace } = this.#draft.setting;
    if (requested === undefined) return { found: workspace };
    if (requested === SANDBOX_TMP || requested === SANDBOX_HOME) return { found: requested };
    const traced = glance(from(workspace, requested));
    if (traced?.stats?.isDirectory() && this.#draft.table.shows(traced.real) && mayExecute(traced.real)) {
      return { found: traced.real };
    }
    return obstacle(
      `The working directory ${quote(requested)} is not a folder that exists in the sandbox.`,
      "Create it first. If it lies outside the workspace, add it to `sandbox.read` or `sandbox.write`.",
    );
  }

  program(name: string, cwd: string, path: string): Program | null {
    for (const candidate of candidates(name, cwd, path)) {
      const program = this.#programAt(candidate);
      if (program !== null) return program;
    }
    return null;
  }

  executable(invocation: Invocation, cwd: string, path: string): Finding<Executable> {
    if (!("argv" in invocation)) return this.#bash();
    const [name = ""] = invocation.argv;
    const tried = candidates(name, cwd, path);
    for (const [position, candidate] of tried.entries()) {
      const program = this.#programAt(candidate);
      if (program === null) continue;
      const searched = path.split(":", position + 1);
      const isFirm = !name.includes("/") && searched.every((folder) => this.#firm.includes(folder));
      return { found: { path: program.path, launchAs: isFirm ? name : program.path } };
    }
    if (tried.some((candidate) => this.#find(candidate) !== null)) {
      return obstacle(
        `${quote(name)} is not an executable file.`,
        "Make it executable, or name its interpreter.",
      );
    }
    return obstacle(
      `The program ${quote(name)} was not found in the sandbox.`,
      "Install it and put it on the host's PATH, or add its folder to `sandbox.read`.",
    );
  }

  #bash(): Finding<Executable> {
    for (const folder of [...SYSTEM_PATH, ...this.#firm]) {
      const bash = this.#programAt(`${folder}/bash`);
      if (bash !== null && !bash.writable) return { found: { path: bash.path, launchAs: bash.path } };
    }
    return obstacle("bash was not found outside the writable folders.", "Install bash, or pass `argv`.");
  }

  #programAt(candidate: string): Program | null {
    const traced = this.#find(candidate);
    if (!traced?.stats?.isFile() || !mayExecute(traced.real)) return null;
    // After a link, ".." does not undo the name before it.
    const folder = candidate.includes("/../")
      ? glance(dirname(candidate))?.real
      : resolve(dirname(candidate));
    if (folder === undefined) return null;
    const writable = touches(traced, this.#draft.writable);
    return { path: join(folder, basename(candidate)), realPath: traced.real, writable };
  }

  #find(candidate: string): Trace | null {
    // Most folders on PATH lack the name, and one call shows that.
    if (typeof sight(candidate) === "string") return null;
    const traced = glance(candidate);
    return traced?.stats && this.#draft.table.reaches(traced) ? traced : null;
  }
}

/** What `execvp` would try, in order. An empty entry of PATH means the working directory. */
function candidates(name: string, cwd: string, path: string): string[] {
  if (name === "") return [];
  if (name.includes("/")) return [from(cwd, name)];
  return path.split(":").map((folder) => `${from(cwd, folder)}/${name}`);
}

function from(folder: string, path: string): string {
  return isAbsolute(path) ? path : `${folder}/${path}`;
}

function glance(path: string): Trace | null {
  try {
    return trace(path, GLANCE);
  } catch {
    // A link vanished while it was being read.
    return null;
  }
}

function mayExecute(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

function quote(text: string): string {
  return `"${text.length > MAX_QUOTED_CHARACTERS ? `${text.slice(0, MAX_QUOTED_CHARACTERS)}...` : text}"`;
}
