import { setTimeout as sleep } from "node:timers/promises";
import type { Ending, Tree } from "../backend.js";
import { KILLED_CODE } from "../tree.js";
import { type Creation, createProcess, FLAG } from "./create-process.js";
import { checked, type Handle, type Win32 } from "./win32.js";

const PROCESS_ID_LIST: number = 3;
// Offsets into JOBOBJECT_EXTENDED_LIMIT_INFORMATION and JOBOBJECT_BASIC_PROCESS_ID_LIST, on 64 bits.
const LIMITS = { kind: 9, flags: 16, bytes: 144 } as const;
const IDS = { listed: 4, first: 8 } as const;
const KILL_ON_JOB_CLOSE: number = 0x2000;
const QUERY_LIMITED_INFORMATION: number = 0x1000;
const WAIT_TIMEOUT: number = 0x102;
const STILL_ACTIVE: number = 0x103;
const MAX_LISTED: number = 1024;
const SLOWEST_POLL_MS: number = 25;
const EMPTIED_WITHIN_MS: number = 5000;

/** The processes of one entry, in a job object that none can leave. Only we hold its handle, so they die with us. */
export class JobTree implements Tree {
  readonly root: Promise<null> = Promise.resolve(null);
  readonly ended: Promise<Ending>;
  readonly #api: Win32;
  readonly #job: Handle;
  readonly #process: Handle;
  #hasEnded: boolean = false;
  #wasKilled: boolean = false;

  constructor(api: Win32, creation: Omit<Creation, "job">) {
    this.#api = api;
    this.#job = checked(api, "CreateJobObjectW", null, null);
    try {
      const limits = Buffer.alloc(LIMITS.bytes);
      limits.writeUInt32LE(KILL_ON_JOB_CLOSE, LIMITS.flags);
      checked(api, "SetInformationJobObject", this.#job, LIMITS.kind, limits, limits.length);
      // A hidden console of its own: with none, each console program that it starts would flash a window.
      this.#process = createProcess(api, { ...creation, job: this.#job }, FLAG.noWindow);
    } catch (error) {
      api.CloseHandle(this.#job);
      throw error;
    }
    this.ended = this.#awaitEnd();
  }

  /** Windows has no signal that asks a tree to end, so there is no grace. */
  readonly terminate = (): void => {
    if (!this.#isRunning()) return;
    this.#wasKilled = true;
    this.#api.TerminateJobObject(this.#job, KILLED_CODE);
  };

  #isRunning(): boolean {
    this.#hasEnded ||= this.#api.WaitForSingleObject(this.#process, 0) !== WAIT_TIMEOUT;
    return !this.#hasEnded;
  }

  async #awaitEnd(): Promise<Ending> {
    const api = this.#api;
    for (let pauseMs = 1; this.#isRunning(); pauseMs = Math.min(2 * pauseMs, SLOWEST_POLL_MS))
      await sleep(pauseMs);
    const code = new Int32Array(1);
    const isKnown = api.GetExitCodeProcess(this.#process, code) !== 0;
    const leftovers = this.#members().filter((pid) => this.#isCommand(pid)).length;
    api.TerminateJobObject(this.#job, KILLED_CODE);
    for (
      const deadlineMs = performance.now() + EMPTIED_WITHIN_MS;
      this.#members().length > 0 && performance.now() < deadlineMs;
    )
      await sleep(1);
    for (const handle of [this.#process, this.#job]) api.CloseHandle(handle);
    // With any other code, it exited by itself just before our kill.
    if (this.#wasKilled && code[0] === KILLED_CODE) return { kind: "killed" };
    return isKnown ? { kind: "exited", code: (code[0] ?? 0) >>> 0, leftovers } : { kind: "lost" };
  }

  #members(): number[] {
    const list = Buffer.alloc(IDS.first + 8 * MAX_LISTED);
    // With more members it fails, and still lists those that fit.
    this.#api.QueryInformationJobObject(this.#job, PROCESS_ID_LIST, list, list.length, null);
    return Array.from({ length: list.readUInt32LE(IDS.listed) }, (_, place) =>
      list.readUInt32LE(IDS.first + 8 * place),
    );
  }

  /** The hidden console is a process in the job too, and outlives the command by a moment. */
  #isCommand(pid: number): boolean {
    const process = this.#api.OpenProcess(QUERY_LIMITED_INFORMATION, 0, pid);
    if (process === 0) return false;
    const [name, size, code] = [Buffer.alloc(2048), Int32Array.of(1024), new Int32Array(1)];
    const isNamed = this.#api.QueryFullProcessImageNameW(process, 0, name, size) !== 0;
    this.#api.GetExitCodeProcess(process, code);
    this.#api.CloseHandle(process);
    return (
      code[0] === STILL_ACTIVE &&
      !(isNamed && /\\conhost\.exe$/i.test(name.toString("utf16le", 0, 2 * (size[0] ?? 0))))
    );
  }
}
