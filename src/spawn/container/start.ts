import { readFileSync } from "node:fs";
import { join } from "node:path";
import { PassThrough, type Readable } from "node:stream";
import type { InstanceFolders, Launched, WaitingTree } from "../backend.js";
import { cacheVariables, openCache } from "../caches.js";
import { SANDBOX_CACHE, SANDBOX_ROOT } from "../layout.js";
import { signalledLimit } from "../limits/rlimits.js";
import { programArguments } from "../program-arguments.js";
import type { EntrySpec } from "../remote/messages.js";
import { coveredNames, sharedView } from "../shared-view.js";
import { mapEnding } from "../tree.js";
import { runArguments } from "./arguments.js";
import { type Client, type Label, removeLabelled, type Setup, startClient } from "./engine.js";
import { awaitInit, commandLine, INIT } from "./init.js";
import { expectedFiles, requireMaps, requireMounts } from "./inspection.js";
import { entryFolder, noteEntry, removeEntryFolder } from "./leftovers.js";
import { containerName, containerTree } from "./tree.js";
import { MountSources } from "./volumes.js";

/** The kept instance that an entry is one of. */
interface Shared {
  readonly holder: string;
  readonly folders: InstanceFolders;
  readonly covered: readonly string[];
}

/** Starts a container, and checks it while its init waits for the command. */
export async function buildContainer(
  setup: Setup,
  plan: EntrySpec,
  labels: readonly Label[],
  instance?: Shared,
): Promise<WaitingTree & Launched> {
  const { engine, state, maps } = setup;
  const { id, limits } = plan;
  const label: Label = `sallyport.entry=${id}`;
  const pidFile = join(entryFolder(state, id), "pid");
  let client: Client | undefined;
  try {
    const sources = new MountSources(noteEntry(state, id, engine));
    const view = sharedView(plan.view, instance?.covered ?? coveredNames(plan.view));
    const volumes = sources.volumes(view, instance?.folders ?? new Map());
    if (plan.cache !== null) {
      const source = openCache(state, plan.cache, maps ? 0o777 : 0o700);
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
    client = await startClient(engine, runArguments(setup, { ...shape, script: [INIT, ...expected.keys()] }));
    requireMounts(await awaitInit(client), volumes, expected);
    if (maps) requireMaps(Number(readFileSync(pidFile, "utf8")), maps);

    const tree = mapEnding(containerTree(engine, id, client, sources.report), (ending) => {
      removeEntryFolder(state, id);
      return { ...ending, limit: signalledLimit(ending, limits) };
    });
    const { stdin, stdout, stderr } = client;
    const start = (): void => void (plan.stdin === "none" ? stdin.end(line) : stdin.write(line));
    const streams = {
      stdin: plan.stdin === "none" ? null : stdin,
      stdout: handOver(stdout),
      stderr: handOver(stderr),
    };
    return { ...tree, ...streams, start, resize: () => {} };
  } catch (error) {
    client?.stdin.destroy();
    client?.kill();
    // If this fails, the init still ends: its input has closed.
    if (client !== undefined) await removeLabelled(engine, label).catch(() => {});
    removeEntryFolder(state, id);
    throw error;
  }
}

function handOver(source: Readable): Readable {
  const passed = new PassThrough().once("close", () => source.destroy());
  return source
    .removeAllListeners("data")
    .on("error", () => passed.end())
    .pipe(passed);
}

function lineFor({ probed }: Setup, plan: EntrySpec, sources: MountSources): string {
  const { invocation, executable, cache } = plan;
  const asFile = (script: string): string => sources.generate(`${SANDBOX_ROOT}/command`, script);
  const words =
    "command" in invocation && probed.bash === null
      ? [asFile(invocation.command)]
      : programArguments(invocation, asFile);
  const environment = { ...(cache === null ? {} : cacheVariables(SANDBOX_CACHE)), ...plan.environment };
  return commandLine({ ...plan, environment, argv: [executable.launchAs, ...words] });
}
