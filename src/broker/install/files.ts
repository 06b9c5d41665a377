import { randomUUID } from "node:crypto";
import { chmodSync, lstatSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { codeOf } from "../../errno.js";
import { messageOf, SallyportError } from "../../errors.js";
import { type Deployment, filesOf, MARK, PATHS, UNIT } from "./units.js";

export interface Place {
  readonly root: string;
  readonly dryRun: boolean;
}

export interface Change {
  readonly path: string;
  readonly action: "create" | "replace" | "remove" | "none";
  readonly text?: string;
}

export function install(deployment: Deployment, { root, dryRun }: Place): Change[] {
  const files = [...filesOf(deployment)];
  return explained("install", () => {
    const changes = files.map(([relative, text]) => {
      const path = resolve(root, relative);
      const present = ourTextAt(path);
      return {
        path,
        action: present === null ? "create" : present === text ? "none" : "replace",
        text,
      } as const;
    });
    if (!dryRun) writeAll(changes.filter(({ action }) => action !== "none"));
    return changes;
  });
}

/** The account stays: files in workspaces may still have its UID. */
export function uninstall({ root, dryRun }: Place): Change[] {
  return explained("uninstall", () => {
    const changes = Object.values(PATHS).map((relative): Change => {
      const path = resolve(root, relative);
      return { path, action: ourTextAt(path) === null ? "none" : "remove" };
    });
    // Once the unit is gone, systemctl may refuse to disable it.
    const link = resolve(root, `etc/systemd/system/sockets.target.wants/${UNIT}.socket`);
    if (lstatSync(link, { throwIfNoEntry: false })?.isSymbolicLink())
      changes.push({ path: link, action: "remove" });
    if (!dryRun) for (const { path } of changes) rmSync(path, { force: true });
    return changes;
  });
}

function ourTextAt(path: string): string | null {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (stats === undefined) return null;
  const text = stats.isFile() ? readFileSync(path, "utf8") : "";
  if (!text.startsWith(MARK)) throw new Error(`${path} was not written by Sallyport. Move it away first`);
  return text;
}

/** None takes its place until all are written. */
function writeAll(files: readonly { readonly path: string; readonly text: string }[]): void {
  const suffix = `.${randomUUID()}`;
  const drafted: string[] = [];
  try {
    for (const { path, text } of files) {
      mkdirSync(dirname(path), { recursive: true, mode: 0o755 });
      drafted.push(path);
      writeFileSync(path + suffix, text, { flag: "wx", mode: 0o644 });
      chmodSync(path + suffix, 0o644);
    }
    for (const path of drafted) renameSync(path + suffix, path);
  } finally {
    for (const path of drafted) rmSync(path + suffix, { force: true });
  }
}

function explained(verb: string, change: () => Change[]): Change[] {
  try {
    return change();
  } catch (cause) {
    const hint = codeOf(cause) === "EACCES" ? " Run this as root." : "";
    throw new SallyportError("invalid-options", `Cannot ${verb} the broker: ${messageOf(cause)}.${hint}`, {
      cause,
    });
  }
}
