import { normalize } from "node:path/posix";
import { covers } from "../credential-hosts.js";
import { parseAllowance } from "../destination.js";

/** By their text alone: two paths compare only if both are absolute, under `~`, or relative. The view follows links. */
export function holdsPath(root: string, path: string): boolean {
  const [outer, inner] = [segmentsOf(root), segmentsOf(path)];
  return outer.every((segment, at) => segment === inner[at]) && inner[outer.length] !== "..";
}

export function isInWorkspace(path: string): boolean {
  return holdsPath(".", path);
}

/** To list an address or `localhost` opens it even if it is private, which no wildcard does. */
export function holdsHost(outer: string, inner: string): boolean {
  const [wide, narrow] = [parseAllowance(outer), parseAllowance(inner)];
  const opensPrivate =
    narrow?.kind === "addresses" || (narrow?.kind === "name" && narrow.name === "localhost");
  return covers(outer, inner) && !(opensPrivate && wide?.kind === "any");
}

/** The first says where the path starts. */
function segmentsOf(path: string): string[] {
  const start = /^(?:\/|~(?=\/|$))/.exec(path)?.[0] ?? "";
  const segments = normalize(`./${path.slice(start.length)}`).split("/");
  return [start, ...segments.filter((segment) => segment !== "" && segment !== ".")];
}
