import { koffi } from "../koffi.js";
import { INSTRUCTION_BYTES } from "../linux/bpf.js";
import { checked, libc } from "../linux/libc.js";
import { furtherFilter, seccompFilter } from "../linux/seccomp.js";
import type { Architecture } from "../linux/syscall-numbers.js";
import { rulesFor } from "./filter.js";
import { type Grant, restrictThread } from "./ruleset.js";

const PR_SET_SECCOMP: number = 22;
const PR_SET_NO_NEW_PRIVS: number = 38;
const SECCOMP_MODE_FILTER: number = 2;
const CAPABILITY_VERSION_3: number = 0x20080522;

export interface Confinement {
  readonly abi: number;
  readonly grants: readonly Grant[];
}

/** For the thread that is about to become the command. Each step binds that thread alone. */
export function confineThread({ abi, grants }: Confinement): void {
  const arch = process.arch as Architecture;
  checked("prctl", libc().prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  restrictThread(grants, abi);
  // With no new privileges, not even root gets them back at exec.
  checked("capset", libc().capset(Int32Array.of(CAPABILITY_VERSION_3, 0), new Int32Array(6)));
  for (const filter of [seccompFilter(arch), furtherFilter(arch, rulesFor(abi))]) install(filter);
}

/** A `struct sock_fprog`, and behind it the program that it points to. */
function install(filter: Buffer): void {
  const struct = Buffer.allocUnsafeSlow(16 + filter.length).fill(0);
  const address = koffi().address(struct);
  struct.writeUInt16LE(filter.length / INSTRUCTION_BYTES, 0);
  struct.writeBigUInt64LE(address + 16n, 8);
  filter.copy(struct, 16);
  checked("seccomp", libc().prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, address, 0, 0));
}
