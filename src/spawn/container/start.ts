import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Plan } from "../../machine/plan.js";
import type { InstanceFolders, Launched, Sandbox } from "../backend.js";
import { cacheFolder, cacheVariables } from "../caches.js";
import { SANDBOX_CACHE, SANDBOX_ROOT } from "../layout.js";
import { signalledLimit } from "../limits/rlimits.js";
import { programArguments } from "../program-arguments.js";
import { coveredNames, sharedView } from "../shared-view.js";
import { mapEnding } from "../tree.js";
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
  /** Called before the container is made. What it returns is called once the container has gone. */
  readonly track?: () => () => void;
  /** The kept instance that the entry is one of. */
  readonly instance?: {
    readonly holder: string;
    readonly folders: InstanceFolders;
    readonly covered: readonly string[];
  };
}

/** Starts a container, and checks it while its init waits for the command. */
export async function buildContainer(
  setup: Setup,
  plan: ContainerSpec,
  { labels, track, instance }: ContainerOptions,
): Promise<Sandbox> {
  const { engine, state, maps } = setup;
  const { id, limits } = plan;
  const label: Label = `sallyport.entry=${id}`;
  const pidFile = join(entryFolder(state, id), "pid");
  const untrack = track?.();
  let client: Client | undefined;
  const forget = (): void => {
    removeEntryFolder(state, id);
    untrack?.();
  };
  const discard = async (): Promise<void> => {
    client?.kill();
    // If this fails, the init still ends: its input has closed.
    if (client !== undefined) await removeLabelled(engine, label).catch(() => {});
    forget();
  };
  try {
    const sources = new MountSources(noteEntry(state, id, engine));
    const view = sharedView(plan.view, instance?.covered ?? coveredNames(plan.view));
    const volumes = sources.volumes(view, instance?.folders ?? new Map());
    if (plan.cache !== null) {
      const source = makeFolder(cacheFolder(state, plan.cache), maps ? 0o777 : 0o700);
      volumes.push({ target: SANDBOX_CACHE, source, isWritable: true });
    }
    const line = lineFor(setup, plan, sources);
    const expected = expectedFiles(volumes, state);
    const options = [
      ...["--interactive", `--name=${containerName(id)}`],
      ...(maps ? [`--pidfile=${pidFile}`] : []),
      // Set by the engine, since shells disagree on the unit of `ulimit -f`.
      ...(limits.fileSizeBytes === undefined ? [] : [`--ulimit=fsize=${limits.fileSizeBytes}`]),
    ];
    const shape = { labels: [label, ...labels], volumes, holder: instance?.holder ?? null, options };
    const waiting = new Client(engine, runArguments(setup, { ...shape, script: [INIT, ...expected.keys()] }));
    client = waiting;
    requireMounts(await waiting.ready(), volumes, expected);
    if (maps) requireMaps(Number(readFileSync(pidFile, "utf8")), maps);

    const start = async (): Promise<Launched> => {
      const tree = mapEnding(new ContainerTree(engine, id, waiting, sources.report), (ending) => {
        forget();
        return { ...ending, limit: signalledLimit(ending, limits) };
      });
      const { stdin, stdout, stderr } = waiting.release(line);
      if (plan.stdin === "none") stdin.end();
      return { ...tree, stdin: plan.stdin === "none" ? null : stdin, stdout, stderr, resize: () => {} };
    };
    return { start: () => start().catch((error) => discard().then(() => Promise.reject(error))), discard };
  } catch (error) {
    await discard();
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
