import type { Readable, Writable } from "node:stream";
import type { Admission } from "../machine/admission.js";
import type { Capability } from "../machine/capabilities.js";
import type { BackendEvidence, Finding, Obstacle, TerminalSize, View } from "../machine/inputs.js";
import type { LimitName } from "../policy/types.js";
import type { ProcessIdentity } from "./linux/processes.js";

export interface Backend {
  /** From this, `reviveBackend` makes the same backend in another process. */
  readonly spec: string;
  /** Programs that the backend runs outside any confinement, which no command may be able to write. */
  readonly helpers: readonly string[];
  /** Changes whenever an earlier probe's answer may no longer hold. */
  fingerprint(): string;
  /** Tries a sandbox on this host. It depends on no request. */
  probe(): Promise<Finding<Probe>>;
  /** What it cannot enforce for this process. It only looks. */
  lacks(): readonly Capability[];
  /** Tries whether two entries of one instance, under one UID, can reach each other's processes. */
  testIsolation(): Promise<Finding<"passed">>;
  /** Starts the admitted plan. If it rejects, the command was not started. */
  launch(admission: Admission, context: LaunchContext): Promise<Launched>;
  /** Names the likely cause of an `unstarted` ending. */
  diagnose(stderr: string): Obstacle;
  /** The generation for which this holder was started, or `null` if it is not provably alive. It only looks. */
  prove(holder: string): number | null;
  /** Where the host finds the /tmp and the home of a kept instance. `null`: it cannot. */
  foldersOf(instanceId: string): InstanceFolders | null;
  /** Frees a kept instance whose entries have ended. It may be called again after a crash. */
  release(instanceId: string, holder: string | null): Promise<void>;
  /** Removes an owner's caches. */
  clearCache(cache: string): Promise<void>;
  close(): Promise<void>;
}

export type Probe = Omit<BackendEvidence, "lacks">;

/** From the path inside a sandbox to the folder on the host. */
export type InstanceFolders = ReadonlyMap<string, string>;

/** What a kept instance is made with. */
export interface InstanceOptions {
  readonly generation: number;
  readonly idleTimeoutMs: number;
  readonly view: View;
}

/** What ties a launch to the stored state. */
export interface LaunchContext {
  /** A descriptor to hold for as long as any process of the entry may live. */
  readonly lease: number | null;
  /** The backend's own note of what holds the instance that an occupied entry joins. */
  readonly holder: string | null;
  /** Stores that note for a new instance. If this rejects, the instance is given up. */
  recordHolder(holder: string): Promise<void>;
  /** Hears of each destination that the proxy refuses, once. */
  onRefusedHost(refusal: HostRefusal): void;
}

export interface HostRefusal {
  readonly destination: string;
  readonly reason: "unlisted" | "private-address";
}

/** A sandbox that is built, and waits just before `exec`. Call one of the two, once. */
export interface Sandbox {
  /** Lets the command run. If it rejects, the command was not started, and the sandbox is gone. */
  start(): Promise<Launched>;
  /** Removes the sandbox. The command never ran. */
  discard(): Promise<void>;
}

export interface Launched extends Tree {
  readonly stdin: Writable | null;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** Does nothing without a terminal. */
  resize(size: TerminalSize): void;
}

/** The processes of one entry. */
export interface Tree {
  /** The process whose death ends the entry, or `null` if it is already gone. */
  readonly root: Promise<ProcessIdentity | null>;
  /** Settles once no process of the entry is left, or nobody can tell any more. Never rejects. */
  readonly ended: Promise<Ending>;
  /** TERM to every process, then KILL after `graceMs`. False if the command had already ended by itself. */
  terminate(graceMs: number): boolean;
}

export type Ending = Cause & {
  /** The limit that the entry ran into. */
  readonly limit?: LimitName;
};

type Cause =
  /** `leftovers` counts the processes that outlived the command and were ended. */
  | { readonly kind: "exited"; readonly code: number; readonly leftovers: number }
  | { readonly kind: "killed" }
  /** The command never ran. Without an obstacle, its stderr says why. */
  | { readonly kind: "unstarted"; readonly obstacle?: Obstacle }
  /** Something else ended the sandbox, and how far the command got is unknown. */
  | { readonly kind: "lost" }
  /** The broker or the subreaper died or fell silent, so nobody saw the entry end. */
  | { readonly kind: "disconnected" | "unattended" };
