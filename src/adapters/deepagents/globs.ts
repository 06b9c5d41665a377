import { basename, relative, resolve } from "node:path/posix";
import picomatch from "picomatch";

/** Where a search starts, as the model named it, and what a relative path is relative to. */
export interface Search {
  readonly root: string;
  readonly workspace: string;
}

/** Models write a pattern as a full path, or from the search's folder with or without a leading slash. */
export function pathMatcher(pattern: string, { root, workspace }: Search): (path: string) => boolean {
  const folder = resolve(workspace, root);
  // A folder's own name may look like a pattern, so it is taken off as text.
  const base = [folder, workspace].find((path) => pattern.startsWith(`${path}/`));
  const rest = pattern.slice(base?.length ?? 0).replace(/^\.?\/+/, "");
  const matches = picomatch(rest || "*", { dot: true });
  return (path) => matches(relative(base ?? folder, resolve(workspace, path)) || basename(path));
}

/** As in ripgrep, a filter with no slash is about a file's name, at any depth. */
export function filterMatcher(filter: string, search: Search): (path: string) => boolean {
  if (filter.includes("/")) return pathMatcher(filter, search);
  const matches = picomatch(filter, { dot: true });
  return (path) => matches(basename(path));
}

/** Spares grep the files that cannot match, where it would read the filter's last part in the same way. */
export function includeOptions(filter: string): string[] {
  return /^[\w./*?-]*[\w*?]$/.test(filter) ? [`--include=${basename(filter)}`] : [];
}
