import { isAbsolute, resolve } from "node:path";
import type { Executable, Finding } from "../machine/inputs.js";
import { isWithin, isWithinAny } from "../paths.js";
import type { Invocation, Program } from "../policy/types.js";
import type { InstanceFolders } from "../spawn/backend.js";
import { SANDBOX_ROOT } from "../spawn/layout.js";
import type { Draft } from "./draft.js";
import { Lookup } from "./lookup.js";
import { obstacle } from "./obstructed.js";
import { sight } from "./stamp.js";
import type { Finder } from "./survey.js";
import { type Eyes, GLANCE, touches, trace } from "./trace.js";

/** Through these, a path could lead anywhere. */
const NOT_THE_IMAGES: readonly string[] = ["/proc", "/dev", "/sys", SANDBOX_ROOT];

const NO_BASH: Finding<never> = obstacle(
  "The image has no bash, and the rules judge text as bash.",
  "Use an image with bash, or pass `argv`.",
);

/** The host sees only what is mounted. Any other program is taken to be the image's, which no command can change. */
export class ImageLookup implements Finder {
  readonly #draft: Draft;
  /** What runs text, if anything may. */
  readonly #shell: string | null;
  readonly #folders: InstanceFolders;
  readonly #mounted: Lookup;

  constructor(draft: Draft, shell: string | null, folders: InstanceFolders = new Map()) {
    this.#draft = draft;
    this.#shell = shell;
    this.#folders = folders;
    this.#mounted = new Lookup(draft, [], folders);
  }

  onHost(path: string): string | null {
    return this.#mounted.onHost(path);
  }

  cwd(requested: string | undefined): Finding<string> {
    return this.#mounted.cwd(requested);
  }

  /** A mounted program wins wherever it stands on PATH, since the image may lack the name. */
  program(name: string, cwd: string, path: string): Program | null {
    if (name === "") return null;
    const from = (relative: string): string => (isAbsolute(relative) ? relative : `${cwd}/${relative}`);
    if (name.includes("/")) return this.#mounted.program(name, cwd, path) ?? this.#inImage(from(name));
    const found = path
      .split(":")
      .flatMap((folder) => this.program(`${from(folder)}/${name}`, cwd, path) ?? []);
    const mounted = found.find((program) => program.writable || this.onHost(program.path) !== null);
    if (mounted !== undefined || found.length === 0) return mounted ?? null;
    return { path: `image:/${name}`, realPath: `image:/${name}`, writable: false };
  }

  executable(invocation: Invocation, cwd: string, path: string): Finding<Executable> {
    const shell = this.#shell;
    if (!("argv" in invocation))
      return shell === null ? NO_BASH : { found: { path: shell, realPath: shell, launchAs: shell } };
    const [name = ""] = invocation.argv;
    // The init's `exec` would read it as an option.
    const program = name.startsWith("-") && !name.includes("/") ? null : this.program(name, cwd, path);
    if (program === null) return this.#mounted.executable(invocation, cwd, path);
    const launchAs = isAbsolute(program.path) ? program.path : name;
    return { found: { path: program.path, realPath: program.realPath, launchAs } };
  }

  /** Follows the links in mounted folders, such as a virtual environment's, up to where the image begins. */
  #inImage(candidate: string): Program | null {
    const { table, writable } = this.#draft;
    const inInstance = (path: string): string | null => {
      const [inside, folder] = [...this.#folders].find(([inside]) => isWithin(path, inside)) ?? [];
      return inside === undefined || table.shows(path) || table.leadsToMount(path)
        ? null
        : folder + path.slice(inside.length);
    };
    const eyes: Eyes = {
      sight: (path) => {
        const onHost = table.shows(path) || table.leadsToMount(path) ? path : inInstance(path);
        return onHost === null ? "absent" : sight(onHost);
      },
      target: (link) => GLANCE.target(inInstance(link) ?? link),
    };
    try {
      const traced = trace(candidate, eyes);
      const { real, links } = traced;
      if (table.governing(real) !== undefined || isWithinAny(real, NOT_THE_IMAGES)) return null;
      const isPlanted = touches(traced, writable) || links.some(({ path }) => inInstance(path) !== null);
      return {
        path: candidate.includes("/../") ? candidate : resolve(candidate),
        realPath: real,
        writable: isPlanted,
      };
    } catch {
      // A link vanished while it was being read.
      return null;
    }
  }
}
