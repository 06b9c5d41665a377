import { join } from "node:path";
import { deepFreeze } from "../freeze.js";
import type { ContainerEvidence, Finding, View } from "../machine/inputs.js";
import type { Policy } from "../policy/types.js";
import { SANDBOX_HOME, SANDBOX_TMP } from "../spawn/layout.js";
import type { Draft } from "./draft.js";
import { environmentOf } from "./environment.js";
import { ImageLookup } from "./image-lookup.js";
import { Obstructed, obstacleFrom } from "./obstructed.js";
import { grantRoots } from "./roots.js";
import { methodsOf, type Survey } from "./survey.js";
import { takeBack } from "./take-back.js";
import { trace } from "./trace.js";
import { grantWorktree } from "./worktree.js";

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
  const { table } = draft;
  let view: Finding<View>;
  try {
    for (const path of [SANDBOX_TMP, SANDBOX_HOME]) table.set({ kind: "scratch", path });
    grantRoots(draft);
    const worktree = grantWorktree(draft);
    table.prune();
    takeBack(draft, helpers, worktree);
    requireEngineOutOfReach(draft);
    view = { found: table.finish() };
  } catch (error) {
    view = obstacleFrom(error);
    table.set({ kind: "read", path: draft.setting.workspace });
  }

  // Another shell could read the text otherwise than the rules did.
  const shell = bash ?? (rules.length === 0 ? "/bin/sh" : null);
  const lookup = new ImageLookup(draft, shell);
  return deepFreeze<Survey>({
    view,
    environment: environmentOf(draft, path.split(":"), {}),
    anchors: draft.anchors,
    within: (folders) => new ImageLookup(draft, shell, folders),
    ...methodsOf(lookup),
  });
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
