import { closeSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Plan } from "../../machine/plan.js";
import type { InstanceFolders, Launched } from "../backend.js";
import { cacheFolder, cacheVariables } from "../caches.js";
import { SANDBOX_CACHE, SANDBOX_ROOT } from "../layout.js";
import { signalledLimit } from "../limits/signalled.js";
import { programArguments } from "../program-arguments.js";
import { coveredNames, sharedView } from "../shared-view.js";
import { runArguments } from "./arguments.js";
import { Client } from "./client.js";
import { type Label, removeLabelled } from "./engine.js";
import { commandLine, INIT } from "./init.js";
import { expectedFiles, requireMaps, requireMounts } from "./inspection.js";
import { entryFolder, noteEntry, removeEntryFolder } from "./leftovers.js";
import type { Setup } from "./settings.js";
import { ContainerTree, containerName } from "./tree.js";
import { MountSources, makeFolder } from "./volumes.js";

/** The part of a plan that shapes the container. */
export type ContainerSpec = Pick<
  Plan,
  "id" | "invocation" | "cwd" | "environment" | "view" | "limits" | "stdin" | "cache"
> & { readonly executable: Pick<Plan["executable"], "launchAs"> };

export interface ContainerOptions {
  readonly labels: readonly Label[];
  /** The kept instance that the entry is one of. */
  readonly instance?: {
    readonly holder: string;
    readonly folders: InstanceFolders;
    readonly covered: readonly string[];
  };
}

/** Starts a container, checks it, and only then releases the command. If it rejects, the command did not run. */
export async function startContainer(
  setup: Setup,
  plan: ContainerSpec,
  placement: ContainerOptions,
): Promise<Launched> {
  const { engine, state, maps } = setup;
  const { id, limits } = plan;
  const label: Label = `sallyport.entry=${id}`;
  const pidFile = join(entryFolder(state, id), "pid");
  let client: Client | undefined;
  try {
    const sources = new MountSources(noteEntry(state, id, engine));
    const view = sharedView(plan.view, placement.instance?.covered ?? coveredNames(plan.view));
    const volumes = sources.volumes(view, placement.instance?.folders ?? new Map());
    if (plan.cache !== null) {
      const source = makeFolder(cacheFolder(state, plan.cache), maps ? 0o777 : 0o700);
      volumes.push({ target: SANDBOX_CACHE, source, isWritable: true });
    }
    const order = lineFor(setup, plan, sources);
    const expected = expectedFiles(volumes, state);
    const options = [
      ...["--interactive", `--name=${containerName(id)}`],
      ...(maps ? [`--pidfile=${pidFile}`] : []),
      ...(limits.fileSizeBytes === undefined ? [] : [`--ulimit=fsize=${limits.fileSizeBytes}`]),
    ];
    const shape = {
      labels: [label, ...placement.labels],
      volumes,
      holder: placement.instance?.holder ?? null,
      options,
    };
    client = new Client(engine, runArguments(setup, { ...shape, script: [INIT, ...expected.keys()] }));
    requireMounts(await client.ready(), volumes, expected);
    if (maps) requireMaps(Number(readFileSync(pidFile, "utf8")), maps);

    const report = openSync(sources.report, "r");
    const tree = new ContainerTree(engine, id, client, report);
    const { stdin, stdout, stderr } = client.release(order);
    if (plan.stdin === "none") stdin.end();
    return {
      root: tree.root,
      terminate: (graceMs) => tree.terminate(graceMs),
      ended: tree.ended.then((ending) => {
        closeSync(report);
        removeEntryFolder(state, id);
        const limit = signalledLimit(ending, limits);
        return limit === undefined ? ending : { ...ending, limit };
      }),
      stdin: plan.stdin === "none" ? null : stdin,
      stdout,
      stderr,
      resize: () => {},
    };
  } catch (error) {
    client?.kill();
    // If this fails, the init still ends: its input has closed.
    if (client !== undefined) await removeLabelled(engine, label).catch(() => {});
    removeEntryFolder(state, id);
    throw error;
  }
}

function lineFor({ probed }: Setup, plan: ContainerSpec, sources: MountSources): string {
  const { invocation, executable, cache } = plan;
  const asFile = (script: string): string => sources.generate(`${SANDBOX_ROOT}/command`, script);
  const words =
    "command" in invocation && probed.bash === null
      ? [asFile(invocation.command)]
      : programArguments(invocation, asFile);
  const environment = { ...(cache === null ? {} : cacheVariables(SANDBOX_CACHE)), ...plan.environment };
  return commandLine({ ...plan, environment, argv: [executable.launchAs, ...words] });
}
