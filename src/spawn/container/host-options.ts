import { readFileSync } from "node:fs";
import type { ContainerEvidence } from "../../machine/inputs.js";
import type { IdRange } from "../../policy/types.js";
import { call, type Settings } from "./engine.js";
import { spell } from "./inspection.js";

const HIGHEST_ULIMIT: number = 1_048_576;

type Options = Pick<ContainerEvidence, "runOptions" | "userOptions">;

interface PodmanRange {
  readonly container_id: number;
  readonly host_id: number;
  readonly size: number;
}

/** The options under which a command's files belong to the caller, or to the policy's subordinate IDs. */
export async function askEngine({ engine, maps }: Settings): Promise<Options & { readonly version: string }> {
  const info = JSON.parse(await call(engine, ["info", "--format", "{{json .}}"]));
  const caller = `--user=${process.geteuid?.() ?? 1000}:${process.getegid?.() ?? 1000}`;
  if (engine.name === "docker") {
    if (!info.ServerVersion)
      throw new Error(info.ServerErrors?.[0] ?? "this client reaches no Docker engine");
    const has = (name: string): boolean => info.SecurityOptions?.includes(`name=${name}`) ?? false;
    // A rootless engine's root is the caller.
    const runOptions = [has("rootless") ? "--user=0:0" : caller, ...(has("userns") ? ["--userns=host"] : [])];
    return { version: info.ServerVersion, runOptions, userOptions: [] };
  }
  const { security, idMappings, serviceIsRemote } = info.host;
  const version = info.version.Version;
  const local = serviceIsRemote ? [] : ["--env-host=false", ...ownUlimits()];
  if (maps === null)
    return {
      version,
      runOptions: [caller, ...local],
      userOptions: security.rootless ? ["--userns=keep-id"] : [],
    };
  if (serviceIsRemote) throw new Error("ID maps can be checked only if Podman runs on this host's kernel");
  const option = (name: "uidmap" | "gidmap") => (range: IdRange) =>
    `--${name}=${spell(security.rootless ? asRootless(range, idMappings[name] ?? []) : range)}`;
  return {
    version,
    runOptions: [`--user=${maps.uid[0].inside}:${maps.gid[0].inside}`, ...local],
    userOptions: [...maps.uid.map(option("uidmap")), ...maps.gid.map(option("gidmap"))],
  };
}

/** Podman's defaults may lie above this process's hard limits, and the runtime then fails. */
export function ownUlimits(): string[] {
  if (process.platform !== "linux") return [];
  const limits = readFileSync("/proc/self/limits", "utf8");
  // Podman lowers its own limit on processes to this.
  const pidMax = Number(readFileSync("/proc/sys/kernel/pid_max", "utf8"));
  return Object.entries({ nofile: "open files", nproc: "processes" }).map(([name, words]) => {
    const hard = Number(new RegExp(`^Max ${words} +\\S+ +(\\d+)`, "m").exec(limits)?.[1] ?? HIGHEST_ULIMIT);
    return `--ulimit=${name}=${Math.min(hard, HIGHEST_ULIMIT, name === "nproc" ? pidMax : hard)}`;
  });
}

/** Rootless Podman counts host IDs within a user namespace of its own. */
function asRootless(range: IdRange, owned: readonly PodmanRange[]): IdRange {
  const home = owned.find(
    ({ host_id, size }) => range.host >= host_id && range.host + range.count <= host_id + size,
  );
  if (home === undefined) throw new Error(`${spell(range)} is not among this user's subordinate IDs`);
  return { ...range, host: home.container_id + range.host - home.host_id };
}
