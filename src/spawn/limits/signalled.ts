import type { LimitName, Limits } from "../../policy/types.js";
import type { Ending } from "../backend.js";

const SIGXCPU_CODE: number = 128 + 24;
const SIGXFSZ_CODE: number = 128 + 25;

/** The limit whose signal ended the command. */
export function signalledLimit(ending: Ending, { cpuSeconds, fileSizeBytes }: Limits): LimitName | undefined {
  if (ending.kind !== "exited") return undefined;
  if (ending.code === SIGXCPU_CODE && cpuSeconds !== undefined) return "cpu_time";
  return ending.code === SIGXFSZ_CODE && fileSizeBytes !== undefined ? "file_size" : undefined;
}
