import type { Readable, Writable } from "node:stream";
import type { Admission } from "../machine/admission.js";
import type { BackendEvidence, Finding, Obstacle } from "../machine/inputs.js";
import type { Lease } from "./linux/lease.js";
import type { ProcessIdentity } from "./linux/processes.js";

export interface Backend {
  /** Programs that the backend runs outside any confinement, which no command may be able to write. */
  readonly helpers: readonly string[];
  /** Changes whenever an earlier probe's answer may no longer hold. */
  fingerprint(): string;
  /** Tries a sandbox on this host. It depends on no request. */
  probe(): Promise<Finding<BackendEvidence>>;
  /** Starts the admitted plan. If it throws, nothing was started. */
  launch(admission: Admission, lease: Lease): Launched;
  /** Names the likely cause of an `unstarted` ending. */
  diagnose(stderr: string): Obstacle;
  close(): Promise<void>;
}

export interface Launched {
  readonly stdin: Writable | null;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** The process whose death ends the entry, or `null` if it is already gone. */
  readonly root: Promise<ProcessIdentity | null>;
  /** Settles once no process of the entry is left. Never rejects. */
  readonly ended: Promise<Ending>;
  /** TERM to every process, then KILL after `graceMs`. False if the command had already ended by itself. */
  terminate(graceMs: number): boolean;
}

export type Ending =
  /** `leftovers` counts the processes that outlived the command and were ended. */
  | { readonly kind: "exited"; readonly code: number; readonly leftovers: number }
  | { readonly kind: "killed" }
  /** The sandbox could not be built, so the command never ran. */
  | { readonly kind: "unstarted" }
  /** Something else ended the sandbox, and how far the command got is unknown. */
  | { readonly kind: "lost" };
