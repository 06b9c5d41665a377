import { randomInt } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";

/** Text that no other process has in its arguments. It is also a duration: `sleep MARKER` lasts two minutes. */
export function uniqueMarker(): string {
  return `120.${randomInt(1e13, 1e14)}`;
}

/** The live processes with `marker` anywhere in their arguments, launchers included. */
export function processesWith(marker: string): number[] {
  return allPids().filter((pid) => argvOf(pid).some((argument) => argument.includes(marker)));
}

/** The live processes that are `sleep MARKER` itself. */
export function sleepersWith(marker: string): number[] {
  return allPids().filter((pid) => {
    const [program, argument] = argvOf(pid);
    return /(^|\/)sleep$/.test(program ?? "") && argument === marker;
  });
}

/** Holds a process of the test's own still. It may have been killed by the time that it is let go. */
export async function whileStopped<Value>(pid: number, action: () => Promise<Value>): Promise<Value> {
  process.kill(pid, "SIGSTOP");
  try {
    return await action();
  } finally {
    try {
      process.kill(pid, "SIGCONT");
    } catch {}
  }
}

function allPids(): number[] {
  return readdirSync("/proc").map(Number).filter(Number.isInteger);
}

function argvOf(pid: number): string[] {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0");
  } catch {
    // It ended after the listing.
    return [];
  }
}
