import {
  chmodSync,
  closeSync,
  constants,
  fchmodSync,
  fchownSync,
  fstatSync,
  lchownSync,
  lstatSync,
  mkdirSync,
  openSync,
  renameSync,
  rmdirSync,
  symlinkSync,
  unlinkSync,
} from "node:fs";
import { codeOf } from "../errno.js";
import { messageOf, orNull } from "../errors.js";
import { pacer } from "../pace.js";
import { O_PATH } from "../spawn/linux/constants.js";
import type { Contents } from "./contents.js";
import { Cursor, type Folder } from "./folder.js";
import { childOf, nameOf, parentOf } from "./names.js";
import type { Step } from "./undo-plan.js";
import { isFolder, isLeftOut, isLink, kindOf, type Version, versionOf } from "./version.js";

const PERMISSIONS: number = 0o7777;
const SET_IDS: number = 0o6000;
const OWNER_BITS: number = 0o700;

/** A step that failed, after those before it were taken. */
export class StepFailure extends Error {
  readonly path: string;

  constructor(path: string, cause: unknown) {
    super(codeOf(cause) ?? messageOf(cause), { cause });
    this.path = path;
  }
}

/** Takes an undo's steps under one root. Each file is replaced whole, by a rename, and no link is followed. */
export class Restorer {
  /** Files with no copy that stood in the way, by their new paths. */
  readonly movedAside: string[] = [];
  readonly #contents: Contents;
  readonly #tag: string;
  readonly #cursor: Cursor;
  readonly #sourceCursor: Cursor;

  /** `id` is the undone entry's, so that a second attempt finds the draft that a killed one left. */
  constructor(contents: Contents, root: string, id: string) {
    this.#contents = contents;
    this.#tag = id.slice(0, 8);
    this.#cursor = new Cursor(root);
    this.#sourceCursor = new Cursor(root);
  }

  async restore(all: readonly Step[], signal: AbortSignal): Promise<void> {
    // Renames come first, with the folders that they need, since they empty folders that are to go.
    const early = new Set<string>();
    for (const { path, source } of all)
      for (let at = path; source && at !== ""; at = parentOf(at)) early.add(at);
    const isEarly = ({ path, from }: Step): boolean => from === null && early.has(path);
    await this.#each(
      all.filter(isEarly),
      signal,
      (folder, name, { to, source }) =>
        to &&
        (source === undefined ? this.#put(folder, name, null, to) : this.#rename(source, folder, name, to)),
    );
    const steps = all.filter((step) => !isEarly(step));
    const deepestFirst = steps.toReversed();
    const isRemoved = ({ from, to }: Step): boolean =>
      from !== null &&
      (to === null || isFolder(from) !== isFolder(to) || (isLeftOut(from) && !isFolder(from)));
    await this.#each(deepestFirst.filter(isRemoved), signal, (folder, name, step) =>
      this.#remove(folder, name, step),
    );
    const present = steps.flatMap((step) =>
      step.to === null ? [] : isRemoved(step) ? { ...step, from: null } : step,
    );
    await this.#each(
      present,
      signal,
      (folder, name, { from, to }) => to && this.#put(folder, name, from, to),
    );
    // Last, since a folder's own mode may forbid writing in it.
    await this.giveModes(all.filter(({ to }) => isFolder(to)).reverse(), signal);
  }

  giveModes(steps: readonly Step[], signal: AbortSignal): Promise<void> {
    return this.#each(
      steps,
      signal,
      (folder, name, { to }) => to && setMode(folder.at(name), to.mode),
      false,
    );
  }

  close(): void {
    this.#cursor.close();
    this.#sourceCursor.close();
  }

  async #each(
    steps: readonly Step[],
    signal: AbortSignal,
    take: (folder: Folder, name: string, step: Step) => unknown,
    writes: boolean = true,
  ): Promise<void> {
    const pace = pacer();
    for (const step of steps) {
      await pace();
      try {
        signal.throwIfAborted();
        const folder = this.#cursor.to(parentOf(step.path));
        const mode = writes && folder.path !== "" ? lstatSync(folder.at(".")).mode : OWNER_BITS;
        const isClosed = (mode & OWNER_BITS) !== OWNER_BITS;
        if (isClosed) orNull(() => chmodSync(folder.at("."), (mode & PERMISSIONS) | OWNER_BITS));
        try {
          await take(folder, nameOf(step.path), step);
        } finally {
          if (isClosed) orNull(() => chmodSync(folder.at("."), mode & PERMISSIONS));
        }
      } catch (error) {
        throw new StepFailure(step.path, error);
      }
    }
    this.close();
  }

  #rename(source: string, folder: Folder, name: string, version: Version): void {
    const from = this.#sourceCursor.to(parentOf(source));
    requireUnchanged(from, nameOf(source), version);
    requireUnchanged(folder, name, null);
    renameSync(from.at(nameOf(source)), folder.at(name));
  }

  #remove(folder: Folder, name: string, { from, to }: Step): void {
    requireUnchanged(folder, name, from);
    const isInTheWay = to !== null && (isLeftOut(from) || (isFolder(from) && hasFiles(folder, name)));
    if (isInTheWay) this.#moveAside(folder, name);
    else if (isFolder(from)) rmdirSync(folder.at(name));
    else unlinkSync(folder.at(name));
  }

  #moveAside(folder: Folder, name: string): void {
    const aside = `${name.slice(0, 200)}.before-undo-${this.#tag}`;
    requireUnchanged(folder, aside, null);
    renameSync(folder.at(name), folder.at(aside));
    this.movedAside.push(childOf(folder.path, aside));
  }

  async #put(folder: Folder, name: string, from: Version | null, to: Version): Promise<void> {
    if (isFolder(to)) {
      if (from !== null) return;
      mkdirSync(folder.at(name), OWNER_BITS);
      return void orNull(() => lchownSync(folder.at(name), to.uid, to.gid));
    }
    const draft = folder.at(`.sallyport-undo-${this.#tag}`);
    orNull(() => unlinkSync(draft));
    try {
      if (isLink(to)) {
        symlinkSync(this.#contents.read(to.content), draft);
        orNull(() => lchownSync(draft, to.uid, to.gid));
      } else await this.#write(draft, to);
      requireUnchanged(folder, name, from);
      renameSync(draft, folder.at(name));
    } catch (error) {
      orNull(() => unlinkSync(draft));
      throw error;
    }
  }

  async #write(path: string | Buffer, { content, uid, gid, mode }: Version): Promise<void> {
    const descriptor = openSync(path, "wx+", 0o600);
    try {
      await this.#contents.copyTo(content, descriptor);
      // Under another owner, a command's set-UID program would run as the operator.
      const isOwned = orNull(() => fchownSync(descriptor, uid, gid)) !== null;
      fchmodSync(descriptor, mode & PERMISSIONS & (isOwned ? PERMISSIONS : ~SET_IDS));
    } finally {
      closeSync(descriptor);
    }
  }
}

/** Not by `ctime`, which moves when another link to the file is replaced. A folder is only removed if it is empty. */
function requireUnchanged(folder: Folder, name: string, expected: Version | null): void {
  const stats = folder.stats(name);
  const now = stats && versionOf(stats, 0);
  const fields = isFolder(now) ? [] : (["ino", "size", "mtimeMs"] as const);
  if (kindOf(now) !== kindOf(expected) || fields.some((field) => now?.[field] !== expected?.[field]))
    throw new Error("it changed during the undo");
}

function hasFiles(folder: Folder, name: string): boolean {
  const child = folder.child(name);
  try {
    return child.names().length > 0;
  } finally {
    child.close();
  }
}

/** `chmod` would follow a link. */
function setMode(path: string | Buffer, mode: number): void {
  const descriptor = process.platform === "linux" ? openSync(path, O_PATH | constants.O_NOFOLLOW) : null;
  try {
    const now = descriptor === null ? lstatSync(path) : fstatSync(descriptor);
    if ((now.mode & constants.S_IFMT) !== (mode & constants.S_IFMT))
      throw new Error("it changed during the undo");
    if (now.mode !== mode)
      chmodSync(descriptor === null ? path : `/proc/self/fd/${descriptor}`, mode & PERMISSIONS);
  } finally {
    if (descriptor !== null) closeSync(descriptor);
  }
}
