import type { LimitName, Limits } from "../../policy/types.js";
import type { Ending } from "../backend.js";
import { checked, libc } from "../linux/libc.js";

/** A limit on each process, under the names by which `prlimit`, `setrlimit` and a shell's `ulimit` know it. */
interface Rlimit {
  readonly name: string;
  readonly resource: number;
  readonly flag: string;
  readonly soft: number;
  readonly hard: number;
}

const SIGXCPU_CODE: number = 128 + 24;
const SIGXFSZ_CODE: number = 128 + 25;

export function rlimitsOf({ cpuSeconds, fileSizeBytes, openFiles }: Limits): Rlimit[] {
  const wanted = [
    // The extra second lets SIGXCPU, which names the cause, come before KILL.
    { name: "cpu", resource: 0, flag: "-t", soft: cpuSeconds, extra: 1 },
    { name: "fsize", resource: 1, flag: "-f", soft: fileSizeBytes, extra: 0 },
    { name: "nofile", resource: 7, flag: "-n", soft: openFiles, extra: 0 },
  ].flatMap(({ soft, extra, ...names }) =>
    soft === undefined ? [] : { ...names, soft, hard: soft + extra },
  );
  // SIGXCPU and SIGXFSZ would each leave a core file in the workspace.
  return wanted.length === 0 ? [] : [...wanted, { name: "core", resource: 4, flag: "-c", soft: 0, hard: 0 }];
}

/** For a descendant of this process, which cannot be given more than we have. */
export function cappedRlimitsOf(limits: Limits): Rlimit[] {
  return rlimitsOf(limits).map((rlimit) => {
    const own = new BigUint64Array(2);
    checked("getrlimit", libc().getrlimit(rlimit.resource, own));
    const most = Number(own[1]);
    return { ...rlimit, soft: Math.min(rlimit.soft, most), hard: Math.min(rlimit.hard, most) };
  });
}

/** The limit whose signal ended the command. */
export function signalledLimit(ending: Ending, { cpuSeconds, fileSizeBytes }: Limits): LimitName | undefined {
  if (ending.kind !== "exited") return undefined;
  if (ending.code === SIGXCPU_CODE && cpuSeconds !== undefined) return "cpu_time";
  return ending.code === SIGXFSZ_CODE && fileSizeBytes !== undefined ? "file_size" : undefined;
}
