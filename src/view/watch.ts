import { dirname } from "node:path";
import { messageOf } from "../errors.js";
import type { Guard, View } from "../machine/inputs.js";
import type { Notice } from "../machine/outcome.js";
import { isWithinAny } from "../paths.js";
import { printable } from "../printable.js";
import { watchFolder } from "./folder-watchers.js";
import {
  explainFailure,
  GIT_UNPROTECTED,
  protectionLost,
  protectionUnwatched,
  sensitivePathChanged,
} from "./notices.js";
import { isSameFile, isUnchanged, type Sighting, sight } from "./stamp.js";

export interface ViewWatch {
  /** Stops watching. Returns every notice, including one that `onLost` already got. */
  finish(stderrTail: string): Notice[];
}

interface Guarded {
  readonly path: string;
  readonly guard: Guard;
  readonly before: Sighting;
}

/**
 * When the host replaces a file, as an editor's save does, the kernel drops the mount over it in every sandbox.
 * `onLost` is called, at most once, as soon as a required mount has gone that way.
 */
export function watchView(
  view: View,
  onLost: (notice: Notice) => void,
  unprotected: readonly string[] = [],
): ViewWatch {
  const guarded = view.mounts.flatMap((mount): Guarded[] =>
    "guard" in mount && mount.guard && !unprotected.includes(mount.path)
      ? [{ path: mount.path, guard: mount.guard, before: sight(mount.path) }]
      : [],
  );
  const watched = [...view.watched, ...unprotected].map((path) => ({ path, before: sight(path) }));
  let reported: Guarded | undefined;

  const stops: (() => void)[] = [];
  const stop = (): void => {
    for (const stopOne of stops.splice(0)) stopOne();
  };
  try {
    for (const [folder, beneath] of foldersAbove(view, guarded)) {
      const look = (hasFailed: boolean): void => {
        if (reported !== undefined) return;
        reported = beneath.find((mount) => hasFailed || isLost(mount));
        if (reported !== undefined) onLost((hasFailed ? protectionUnwatched : protectionLost)(reported.path));
      };
      stops.push(watchFolder(folder, look));
    }
    // A mount over a path that has vanished would create it on the host.
    const gone = guarded.find(
      (mount) => typeof mount.before === "string" || (isRequired(mount) && isLost(mount)),
    );
    if (gone !== undefined) throw new Error(`${gone.path} changed while the sandbox was being built`);
  } catch (cause) {
    stop();
    throw new Error(`A protected path cannot be watched: ${printable(messageOf(cause))}`, { cause });
  }

  return {
    finish(stderrTail: string): Notice[] {
      stop();
      const lost = guarded.filter(isLost);
      const changed = watched.filter(({ path, before }) => {
        const after = sight(path);
        return after !== "absent" && !isUnchanged(before, after);
      });
      return [
        ...lost.map(({ path }) => protectionLost(path)),
        ...changed.map(({ path }) => sensitivePathChanged(path)),
        ...(unprotected.length > 0 ? [GIT_UNPROTECTED] : explainFailure(view, stderrTail)),
      ];
    },
  };
}

/** Replacing any folder in view above a mount also puts a new, uncovered file at its path. */
function foldersAbove({ mounts }: View, guarded: readonly Guarded[]): Map<string, Guarded[]> {
  const shown = mounts.filter(({ kind }) => kind === "read" || kind === "write").map(({ path }) => path);
  const folders = new Map<string, Guarded[]>();
  for (const mount of guarded.filter(isRequired)) {
    for (
      let folder = dirname(mount.path);
      folder !== "/" && isWithinAny(folder, shown);
      folder = dirname(folder)
    ) {
      const beneath = folders.get(folder) ?? [];
      beneath.push(mount);
      folders.set(folder, beneath);
    }
  }
  return folders;
}

function isRequired({ guard }: Guarded): boolean {
  return guard === "required";
}

function isLost({ path, before }: Guarded): boolean {
  return !isSameFile(before, sight(path));
}
