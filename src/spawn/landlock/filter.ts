import { type Block, finish, ifOneOf } from "../linux/bpf.js";
import { AF_UNIX, SOCK_STREAM } from "../linux/constants.js";
import {
  ALLOW,
  EPERM,
  loadArgument,
  type Rule,
  refuseBits,
  refuseOneOf,
  refuseUnless,
} from "../linux/seccomp.js";
import { SINCE } from "./ruleset.js";

const ENOTSUP: Block = finish(0x00050000 | 95);
const EAFNOSUPPORT: Block = finish(0x00050000 | 97);
const SOCK_SEQPACKET: number = 5;
const SOCKET_FLAGS: readonly number[] = [0, 0o4000, 0o2000000, 0o2004000];
const [F_SETOWN, F_SETOWN_EX, FIOSETOWN, SIOCSPGRP] = [8, 15, 0x8901, 0x8902];
const S_IWOTH: number = 0o002;
const PRIO_PROCESS: number = 0;
const IOPRIO_WHO_PROCESS: number = 1;

/** What namespaces would have kept apart, and Landlock does not govern. */
const ALWAYS: readonly Rule[] = [
  [
    [
      "shmget",
      "shmat",
      "shmctl",
      "msgget",
      "msgsnd",
      "msgrcv",
      "msgctl",
      "semget",
      "semop",
      "semtimedop",
      "semctl",
      "mq_open",
      "mq_unlink",
    ],
    EPERM,
  ],
  // Any file of the caller's is in reach of these, and another user could then write it.
  [["chmod", "fchmod"], refuseBits(1, S_IWOTH)],
  [["fchmodat", "fchmodat2"], refuseBits(2, S_IWOTH)],
  // An ACL could open any file of the caller's to another user, and show in no mode.
  [
    [
      "setxattr",
      "lsetxattr",
      "fsetxattr",
      "setxattrat",
      "removexattr",
      "lremovexattr",
      "fremovexattr",
      "removexattrat",
      "file_setattr",
    ],
    ENOTSUP,
  ],
  // Each of these could starve the host, whose UID it shares. 0 means the caller.
  [
    ["prlimit64", "sched_setaffinity", "sched_setattr", "sched_setparam", "sched_setscheduler"],
    refuseUnless(0, [0]),
  ],
  [["setpriority"], [...refuseUnless(0, [PRIO_PROCESS]), ...refuseUnless(1, [0])]],
  [["ioprio_set"], [...refuseUnless(0, [IOPRIO_WHO_PROCESS]), ...refuseUnless(1, [0])]],
];

/** A filter cannot tell one process from another, so only a signal to its own group is left. */
const WITHOUT_SCOPES: readonly Rule[] = [
  [["kill"], [...loadArgument(0), ...ifOneOf([0], ALLOW), ...EPERM]],
  [["tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "pidfd_send_signal"], EPERM],
  [["fcntl"], refuseOneOf(1, [F_SETOWN, F_SETOWN_EX])],
  [["ioctl"], refuseOneOf(1, [FIOSETOWN, SIOCSPGRP])],
];

/** A pair of datagram sockets could still send to any path. */
const WITHOUT_SOCKET_PATHS: readonly Rule[] = [
  [["socket"], EAFNOSUPPORT],
  [
    ["socketpair"],
    refuseUnless(
      1,
      [SOCK_STREAM, SOCK_SEQPACKET].flatMap((type) => SOCKET_FLAGS.map((flags) => type | flags)),
    ),
  ],
];

/** Seccomp forbids what this ABI cannot confine, so that every accepted kernel keeps a command from the host's processes and sockets. */
export function rulesFor(abi: number): Rule[] {
  return [
    ...(abi >= SINCE.unixSockets
      ? [[["socket"], refuseUnless(0, [AF_UNIX], EAFNOSUPPORT)] as const]
      : WITHOUT_SOCKET_PATHS),
    ...(abi >= SINCE.scopes ? [] : WITHOUT_SCOPES),
    ...ALWAYS,
  ];
}
