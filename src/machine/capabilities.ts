import type { BackendEvidence, MachineInput, Obstacle } from "./inputs.js";

export type Capability =
  "network" | "publish" | "pty" | "memory" | "processes" | "cpu_time" | "file_size" | "open_files";

interface Need {
  isNeeded(input: MachineInput): boolean;
  /** Completes "The backend cannot". */
  readonly what: string;
  readonly remedy: string;
}

const CGROUP_REMEDY: string =
  "Start Sallyport in a cgroup that it may divide, as `systemd-run --user --scope` gives, or remove the limit from `[limits]`.";
const RLIMIT_REMEDY: string = "Use the bubblewrap backend, or remove the limit from `[limits]`.";

const NEEDS: Readonly<Record<Capability, Need>> = {
  network: {
    isNeeded: ({ policy, request }) => request.target === "sandbox" && policy.sandbox.network.length > 0,
    what: "limit the network to a list of hosts",
    remedy: "Use the bubblewrap backend, or remove `sandbox.network`; commands then run with no network.",
  },
  publish: {
    isNeeded: ({ policy, request }) => request.target === "sandbox" && policy.sandbox.publish.length > 0,
    what: "publish a port",
    remedy: "Use the bubblewrap backend, or remove `sandbox.publish`.",
  },
  pty: {
    isNeeded: ({ request }) => request.pty !== null,
    what: "give a command a terminal",
    remedy: "Leave out `pty`.",
  },
  memory: {
    isNeeded: ({ policy }) => policy.limits.memoryBytes !== undefined,
    what: "limit memory",
    remedy: CGROUP_REMEDY,
  },
  processes: {
    isNeeded: ({ policy }) => policy.limits.processes !== undefined,
    what: "limit the number of processes",
    remedy: CGROUP_REMEDY,
  },
  cpu_time: {
    isNeeded: ({ policy }) => policy.limits.cpuSeconds !== undefined,
    what: "limit CPU time",
    remedy: RLIMIT_REMEDY,
  },
  file_size: {
    isNeeded: ({ policy }) => policy.limits.fileSizeBytes !== undefined,
    what: "limit the size of files",
    remedy: RLIMIT_REMEDY,
  },
  open_files: {
    isNeeded: ({ policy }) => policy.limits.openFiles !== undefined,
    what: "limit open files",
    remedy: RLIMIT_REMEDY,
  },
};

/** The first thing that the request needs and the backend lacks. Nothing ever runs with less. */
export function obstacleToEnforcing(input: MachineInput, { name, lacks }: BackendEvidence): Obstacle | null {
  const unmet = lacks.map((capability) => NEEDS[capability]).find(({ isNeeded }) => isNeeded(input));
  return unmet === undefined
    ? null
    : { cause: `The ${name} backend cannot ${unmet.what} on this host.`, remedy: unmet.remedy };
}
