import { existsSync, readFileSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { GuardedPath } from "../../machine/inputs.js";
import { PACKAGE_FOLDER } from "../../version.js";

/** Node, our own files, every package that they can load, and the places where one could be shadowed. */
export function ownCode(): GuardedPath[] {
  const files = [process.execPath, join(PACKAGE_FOLDER, "package.json"), join(PACKAGE_FOLDER, "dist")];
  const packages = new Set([PACKAGE_FOLDER]);
  const places = new Set<string>();
  for (const folder of packages) {
    for (const name of dependenciesOf(folder)) {
      const tried = modulesFolders(folder).map((modules) => join(modules, name));
      const found = tried.findIndex((path) => existsSync(path));
      // Most that are missing are another platform's binaries, and are never loaded.
      if (found < 0) continue;
      for (const path of tried.slice(0, found + 1)) places.add(nearestPresent(path));
      packages.add(realpathSync.native(tried[found] as string));
    }
  }
  packages.delete(PACKAGE_FOLDER);
  return [
    ...[...files, ...packages].map((path) => ({ path, deep: true })),
    ...[...places].filter((path) => !packages.has(path)).map((path) => ({ path, deep: false })),
  ];
}

function dependenciesOf(folder: string): string[] {
  const { dependencies, optionalDependencies } = JSON.parse(
    readFileSync(join(folder, "package.json"), "utf8"),
  );
  return Object.keys({ ...dependencies, ...optionalDependencies });
}

function modulesFolders(folder: string): string[] {
  const here = basename(folder) === "node_modules" ? [] : [join(folder, "node_modules")];
  return folder === dirname(folder) ? here : [...here, ...modulesFolders(dirname(folder))];
}

function nearestPresent(path: string): string {
  return existsSync(path) ? path : nearestPresent(dirname(path));
}
