import { join } from "node:path";
import { deepFreeze } from "../freeze.js";
import type { ContainerEvidence } from "../machine/inputs.js";
import type { Policy } from "../policy/types.js";
import type { Draft } from "./draft.js";
import { mountFolders, restrictView, viewOf } from "./draw.js";
import { environmentOf } from "./environment.js";
import { ImageLookup } from "./image-lookup.js";
import { Obstructed } from "./obstructed.js";
import { type Survey, surveyOf } from "./survey.js";
import { trace } from "./trace.js";

const SOCKETS: readonly string[] = ["docker.sock", "podman/podman.sock", "containerd/containerd.sock"];
const SOCKETS_IN_HOME: readonly string[] = [".docker/run", ".docker/desktop", ".colima", ".orbstack", ".rd"];
const SYSTEM_SETTINGS: readonly string[] = [
  "/etc/containers",
  "/etc/docker",
  "/var/lib/containers",
  "/var/lib/docker",
];

/** Like any sandbox, but the image stands in for the host's system folders and toolchains. */
export function drawContainer(
  draft: Draft,
  helpers: readonly string[],
  { rules }: Policy,
  { path, bash }: ContainerEvidence,
): Survey {
  const view = viewOf(draft, () => {
    const worktree = mountFolders(draft);
    draft.table.prune();
    restrictView(draft, helpers, worktree);
    requireEngineOutOfReach(draft);
  });
  // The rules parse text as bash, and another shell could read it differently.
  const shell = bash ?? (rules.length === 0 ? "/bin/sh" : null);
  const environment = environmentOf(draft, path.split(":"), {});
  return deepFreeze(surveyOf(draft, view, environment, (folders) => new ImageLookup(draft, shell, folders)));
}

/** Whoever can connect to an engine, or write its settings, can start a container with any mount. */
function requireEngineOutOfReach({ table, home, setting: { hostEnv }, stableFiles }: Draft): void {
  const under = (folder: string | null | undefined, names: readonly string[]): string[] =>
    folder ? names.map((name) => join(folder, name)) : [];
  const sockets = [
    ...["/run", "/var/run", hostEnv.XDG_RUNTIME_DIR].flatMap((folder) => under(folder, SOCKETS)),
    ...under(home, SOCKETS_IN_HOME),
    ...[hostEnv.DOCKER_HOST, hostEnv.CONTAINER_HOST].map(
      (address) => /^unix:\/\/(.+)/.exec(address ?? "")?.[1],
    ),
  ];
  const settings = [
    ...SYSTEM_SETTINGS,
    ...under(home, [".docker", ".config/containers", ".local/share/containers"]),
    ...[hostEnv.XDG_CONFIG_HOME, hostEnv.XDG_DATA_HOME].flatMap((folder) => under(folder, ["containers"])),
    ...[hostEnv.CONTAINERS_CONF, hostEnv.CONTAINERS_STORAGE_CONF, hostEnv.DOCKER_CONFIG],
  ];
  const real = (paths: readonly (string | undefined)[]): string[] =>
    paths.flatMap((path) => (path ? trace(path, stableFiles).real : []));
  const exposed =
    real(sockets).find((path) => table.shows(path)) ?? real(settings).find((path) => table.isWritable(path));
  if (exposed === undefined) return;
  throw new Obstructed(
    `The sandbox would include ${exposed}, through which a command could control the container engine.`,
    "Keep its folder out of the workspace, `sandbox.read` and `sandbox.write`.",
  );
}
