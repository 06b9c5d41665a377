import { statfsSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { SallyportError } from "../errors.js";
import type { CheckpointLimits } from "../policy/types.js";
import { printable } from "../printable.js";
import type { Change } from "./history.js";
import { nameOf, textOf } from "./names.js";
import { commit, type Tables } from "./tables.js";
import { hasStamp, isSame, LEFT_OUT, type Version } from "./version.js";

const SLICE_MS: number = 7;
/** A long first look commits as it goes, so that a kill does not send the next one back to the start. */
const BATCH_BYTES: number = 32 * 1024 * 1024;
const BATCH_MS: number = 2000;
/** Left free for the journal and the databases' logs, or a quarter of a tiny disk. */
const RESERVE_BYTES: number = 32 * 1024 * 1024;

export interface Progress {
  readonly files: number;
  readonly bytes: number;
}

export interface RefreshOptions {
  readonly limits: CheckpointLimits;
  readonly signal?: AbortSignal | undefined;
  readonly onProgress?: ((progress: Progress) => void) | undefined;
}

export class NoRoom extends SallyportError {
  readonly neededBytes: number;

  constructor(folder: string, path: string, neededBytes: number) {
    super("state-full", `There is no room in ${folder} for a copy of ${printable(textOf(path))}.`);
    this.neededBytes = neededBytes;
  }
}

/** The account of one attempt to bring an index up to date: its room, its pace and what it found. */
export class Refresh {
  readonly tables: Tables;
  readonly limits: CheckpointLimits;
  /** An entry is running, or has just ended, so that what is new may be a command's doing. */
  readonly isDuringEntry: boolean;
  sawHardLink: boolean = false;
  sawGitIndex: boolean = false;
  readonly #options: RefreshOptions;
  readonly #mayLeaveOut: boolean;
  readonly #addedAtStart: number;
  #addedAtCommit: number;
  #indexedBytes: number = 0;
  #hasChanges: boolean = false;
  #files: number = 0;
  #readBytes: number = 0;
  #budget: { readonly store: number; readonly read: number } | undefined;
  #sliceEndsMs: number = performance.now() + SLICE_MS;
  #batchEndsMs: number = performance.now() + BATCH_MS;

  /** `mayLeaveOut`: no more room can be made. */
  constructor(tables: Tables, options: RefreshOptions, isDuringEntry: boolean, mayLeaveOut: boolean) {
    this.tables = tables;
    this.limits = options.limits;
    this.#options = options;
    this.isDuringEntry = isDuringEntry;
    this.#mayLeaveOut = mayLeaveOut;
    this.#addedAtStart = this.#addedAtCommit = tables.contents.addedBytes;
  }

  room(): number {
    const added = this.tables.contents.addedBytes - this.#addedAtStart;
    return Math.min(this.#measure().store - added, this.#measure().read - this.#readBytes);
  }

  onChange(change: Change, indexedBytes: number): void {
    const { path, before, after } = change;
    this.#hasChanges = true;
    this.#indexedBytes += indexedBytes;
    if (after !== null && after.content > 0) this.#readBytes += after.size;
    if (isSame(before, after)) return;
    this.sawGitIndex ||= nameOf(path) === "index";
    if (this.isDuringEntry) this.tables.history.append(change);
  }

  /** What a command made is left out if it does not fit, or it could have every later command refused. */
  onNoRoom(path: string, was: Version | null, now: Version): void {
    if (was?.content === LEFT_OUT.noRoom && hasStamp(was, now)) return;
    if (this.#mayLeaveOut || this.#readBytes + now.size > this.#measure().read) return;
    const missing = (now.size - this.room()) * (this.isDuringEntry ? 2 : 1);
    throw new NoRoom(this.tables.database.folder, path, missing);
  }

  /** Counts a file, and lets other work run if it is time. */
  pause(): Promise<void> | undefined {
    this.#files += 1;
    return performance.now() < this.#sliceEndsMs ? undefined : this.#rest();
  }

  onFolderStored(): Promise<void> | undefined {
    const addedBytes = this.tables.contents.addedBytes - this.#addedAtCommit;
    return addedBytes > BATCH_BYTES || performance.now() > this.#batchEndsMs ? this.commit() : undefined;
  }

  /** Keeps the lock. */
  async commit(): Promise<void> {
    if (!this.#hasChanges) return;
    const { database, history, contents } = this.tables;
    history.count(this.#indexedBytes, contents.addedBytes - this.#addedAtCommit);
    await commit(this.tables);
    [this.#indexedBytes, this.#addedAtCommit, this.#hasChanges] = [0, contents.addedBytes, false];
    await database.restartLongLog();
    await database.lock(this.#options.signal);
    this.#batchEndsMs = performance.now() + BATCH_MS;
  }

  async #rest(): Promise<void> {
    this.#options.onProgress?.({ files: this.#files, bytes: this.#readBytes });
    await setImmediate();
    this.#options.signal?.throwIfAborted();
    this.#sliceEndsMs = performance.now() + SLICE_MS;
  }

  /** A command may have half of the free space, and may not keep the gate reading without end. */
  #measure(): { readonly store: number; readonly read: number } {
    if (this.#budget !== undefined) return this.#budget;
    const { bavail, blocks, bsize } = statfsSync(this.tables.database.folder);
    const free = bavail * bsize - Math.min(RESERVE_BYTES, (blocks * bsize) / 4);
    this.#budget = this.isDuringEntry
      ? { store: free / 2, read: this.limits.maxBytes + this.tables.history.about().indexedBytes }
      : { store: free, read: Number.POSITIVE_INFINITY };
    return this.#budget;
  }
}
