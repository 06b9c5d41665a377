import { isAbsolute, resolve } from "node:path";
import { orNull } from "../errors.js";
import type { Executable, Finding } from "../machine/inputs.js";
import { isWithin, isWithinAny } from "../paths.js";
import type { Invocation, Program } from "../policy/types.js";
import type { InstanceFolders } from "../spawn/backend.js";
import type { Draft } from "./draft.js";
import { candidates, executableOf, Lookup } from "./lookup.js";
import { obstacle } from "./obstructed.js";
import { RESERVED } from "./roots.js";
import { sight } from "./stamp.js";
import { type FileReader, GLANCE, touches, trace } from "./trace.js";

const NO_BASH: Finding<never> = obstacle(
  "The image has no bash, and the rules judge text as bash.",
  "Use an image with bash, or pass `argv`.",
);

/** The host sees only what is mounted. Any other program is taken to be the image's, which no command can change. */
export class ImageLookup extends Lookup {
  /** The shell for a command's text. `null`: text is refused. */
  readonly #shell: string | null;
  constructor(draft: Draft, shell: string | null, folders?: InstanceFolders) {
    super(draft, [], folders);
    this.#shell = shell;
  }

  /** A mounted program wins wherever it stands on PATH, since the image may lack the name. */
  override program(name: string, cwd: string, path: string): Program | null {
    const found = candidates(name, cwd, path).flatMap(
      (candidate) => super.program(candidate, cwd, path) ?? this.#inImage(candidate) ?? [],
    );
    if (name.includes("/")) return found[0] ?? null;
    const mounted = found.find((program) => program.writable || this.onHost(program.path) !== null);
    if (mounted !== undefined || found.length === 0) return mounted ?? null;
    return { path: `image:/${name}`, realPath: `image:/${name}`, writable: false };
  }

  override executable(invocation: Invocation, cwd: string, path: string): Finding<Executable> {
    const shell = this.#shell;
    if (!("argv" in invocation))
      return shell === null ? NO_BASH : { found: { path: shell, realPath: shell, launchAs: shell } };
    const [name = ""] = invocation.argv;
    // The init's `exec` would read it as an option.
    const program = name.startsWith("-") && !name.includes("/") ? null : this.program(name, cwd, path);
    if (program === null) return super.executable(invocation, cwd, path);
    return executableOf(program, isAbsolute(program.path) ? program.path : name);
  }

  /** Follows the links in mounted folders, such as a virtual environment's, up to where the image begins. */
  #inImage(candidate: string): Program | null {
    const { table, writable } = this.draft;
    const inInstance = (path: string): string | null => {
      const [inside, folder] = [...this.folders].find(([inside]) => isWithin(path, inside)) ?? [];
      return inside === undefined || table.shows(path) || table.leadsToMount(path)
        ? null
        : folder + path.slice(inside.length);
    };
    const reader: FileReader = {
      sight: (path) => {
        const onHost = table.shows(path) || table.leadsToMount(path) ? path : inInstance(path);
        return onHost === null ? "absent" : sight(onHost);
      },
      target: (link) => GLANCE.target(inInstance(link) ?? link),
    };
    // It throws if a link vanishes while it is being read.
    const traced = orNull(() => trace(candidate, reader));
    if (traced === null) return null;
    const { real, links } = traced;
    // Through a reserved folder such as /proc, a path could lead anywhere.
    if (table.governing(real) !== undefined || isWithinAny(real, RESERVED)) return null;
    return {
      path: candidate.includes("/../") ? candidate : resolve(candidate),
      realPath: real,
      writable: touches(traced, writable) || links.some(({ path }) => inInstance(path) !== null),
    };
  }
}
