/** Whether `path` is `root` or lies beneath it. Both are absolute and normalised. */
export function isWithin(path: string, root: string): boolean {
  return path.startsWith(root) && (path.length === root.length || path[root.length] === "/" || root === "/");
}

export function isWithinAny(path: string, roots: readonly string[]): boolean {
  return roots.some((root) => isWithin(path, root));
}
