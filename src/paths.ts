import { win32 } from "node:path";
import { IS_WINDOWS } from "./platform.js";

/** Whether `path` is `root` or lies beneath it. Both are absolute and normalised. */
export function isWithin(path: string, root: string): boolean {
  if (IS_WINDOWS && !root.startsWith("/")) {
    const way = win32.relative(root, path);
    return !win32.isAbsolute(way) && way.split("\\")[0] !== "..";
  }
  return path.startsWith(root) && (path.length === root.length || path[root.length] === "/" || root === "/");
}

export function isWithinAny(path: string, roots: readonly string[]): boolean {
  return roots.some((root) => isWithin(path, root));
}
