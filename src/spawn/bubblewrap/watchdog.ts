import { Descriptors } from "../linux/descriptors.js";
import { posixSpawn } from "../linux/posix-spawn.js";
import { killGroup } from "../linux/processes.js";
import { Watchdog, type WatchdogProcess } from "../watchdog.js";

const SCRIPT: string = "trap '' HUP INT TERM; read -r _; kill -KILL 0";

export type GroupWatchdog = Watchdog<WatchdogProcess & { readonly group: number }>;

/**
 * One `sh`, which leads the process group that each sandbox's init is born into, and kills that group.
 * bubblewrap arms `--die-with-parent` only after making its mounts, so a host killed before then would be missed.
 */
export function groupWatchdog(sh: string): GroupWatchdog {
  return new Watchdog(async (lease) => {
    const opened = new Descriptors();
    try {
      const [pipe, nothing] = [opened.pipe(), opened.nothing()];
      const descriptors = [pipe.read, nothing, nothing, lease ?? nothing];
      const leader = posixSpawn({ argv: [sh, "-c", SCRIPT], descriptors, group: "own-group" });
      // No entry may outlive its watchdog, so if that is killed, we kill the group.
      const exited = leader.exited().then(() => {
        killGroup(leader);
        leader.close();
      });
      leader.unref();
      const kill = (): void => leader.signal("SIGKILL");
      return { group: leader.pid, lifeline: opened.writer(pipe.write), exited, kill };
    } finally {
      opened.close();
    }
  });
}
