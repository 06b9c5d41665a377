import { fstatSync } from "node:fs";
import { koffi } from "../koffi.js";
import { Descriptors } from "../linux/descriptors.js";
import { checked, libc } from "../linux/libc.js";

// The same numbers on every architecture.
const SYS_CREATE_RULESET: number = 444;
const SYS_ADD_RULE: number = 445;
const SYS_RESTRICT_SELF: number = 446;
const ASK_VERSION: number = 1;
const RULE_PATH_BENEATH: number = 1;

/** The ABI from which the kernel has each. Before `truncate`, any file of the caller's could be emptied. */
export const SINCE = { truncate: 3, deviceIoctl: 5, scopes: 6, unixSockets: 9 } as const;

const bits = (...places: number[]): number => places.reduce((sum, place) => sum | (1 << place), 0);
const [EXECUTE, WRITE_FILE, READ_FILE, READ_DIR, REMOVE_DIR, REMOVE_FILE] = [0, 1, 2, 3, 4, 5];
const [MAKE_CHAR, MAKE_DIR, MAKE_REG, MAKE_SOCK, MAKE_FIFO, MAKE_BLOCK, MAKE_SYM] = [6, 7, 8, 9, 10, 11, 12];
const [REFER, TRUNCATE, IOCTL_DEV, RESOLVE_UNIX] = [13, 14, 15, 16];
const SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS: bigint = 0b11n;

const READ: number = bits(EXECUTE, READ_FILE, READ_DIR);
const WRITE: number =
  READ |
  bits(
    WRITE_FILE,
    REMOVE_DIR,
    REMOVE_FILE,
    MAKE_DIR,
    MAKE_REG,
    MAKE_SOCK,
    MAKE_FIFO,
    MAKE_SYM,
    REFER,
    TRUNCATE,
  );
const ON_FILES: number = bits(EXECUTE, WRITE_FILE, READ_FILE, TRUNCATE, IOCTL_DEV);

const ACCESS = {
  list: bits(READ_DIR),
  read: READ,
  write: WRITE,
  device: bits(READ_FILE, WRITE_FILE, TRUNCATE, IOCTL_DEV),
  /** Files whose names it knows, and no listing. */
  blind: bits(READ_FILE, WRITE_FILE, TRUNCATE, MAKE_REG, REMOVE_FILE),
} as const;

export interface Grant {
  /** A real path, or a descriptor. */
  readonly on: string | number;
  readonly access: keyof typeof ACCESS;
}

/** 0 if the kernel has no Landlock, or has it switched off. */
export function landlockAbi(): number {
  return Math.max(0, libc().syscall(SYS_CREATE_RULESET, 0, 0, ASK_VERSION, 0));
}

/** Binds the calling thread, and all that it starts. No Unix socket is granted: it reaches only those that it makes. */
export function restrictThread(grants: readonly Grant[], abi: number): void {
  const handled =
    WRITE |
    bits(MAKE_CHAR, MAKE_BLOCK) |
    (abi >= SINCE.deviceIoctl ? bits(IOCTL_DEV) : 0) |
    (abi >= SINCE.unixSockets ? bits(RESOLVE_UNIX) : 0);
  // Outside V8's heap, so that its address stays true. An older kernel accepts the fields that it lacks if they are 0.
  const struct = Buffer.allocUnsafeSlow(128).fill(0);
  const address = koffi().address(struct);
  struct.writeBigUInt64LE(BigInt(handled), 0);
  struct.writeBigUInt64LE(abi >= SINCE.scopes ? SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS : 0n, 16);
  const opened = new Descriptors();
  try {
    const ruleset = opened.hold(
      checked("landlock_create_ruleset", libc().syscall(SYS_CREATE_RULESET, address, 24, 0, 0)),
    );
    for (const { on, access } of grants) {
      const descriptor = typeof on === "number" ? on : opened.exactPath(on);
      struct.writeBigUInt64LE(
        BigInt(ACCESS[access] & handled & (fstatSync(descriptor).isDirectory() ? handled : ON_FILES)),
        0,
      );
      struct.writeInt32LE(descriptor, 8);
      checked(`granting ${on}`, libc().syscall(SYS_ADD_RULE, ruleset, RULE_PATH_BENEATH, address, 0));
      opened.release(descriptor);
    }
    checked("landlock_restrict_self", libc().syscall(SYS_RESTRICT_SELF, ruleset, 0, 0, 0));
  } finally {
    opened.close();
  }
}
