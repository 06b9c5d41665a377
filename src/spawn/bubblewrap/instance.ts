import { chmodSync, constants, writeSync } from "node:fs";
import { join } from "node:path";
import type { InstanceFolders, InstanceOptions, WaitingTree } from "../backend.js";
import { makeFolder, removeFolder } from "../folders.js";
import { Descriptors } from "../linux/descriptors.js";
import { checked, libc } from "../linux/libc.js";
import { bootId, pinIdentity } from "../linux/processes.js";
import type { InstanceNetwork } from "../network/socket-helper.js";
import type { LaunchSpec } from "../remote/messages.js";
import { coveredNames, sharedFolders, sharedView } from "../shared-view.js";
import type { Helpers } from "./helpers.js";
import { type Holder, pinNamespaces, startHolder } from "./holder.js";
import { type SandboxOptions, spawnSandbox } from "./start.js";

/**
 * A kept instance. It owns a user and a network namespace, a /tmp and a home, and nothing else: each
 * entry gets its own user, PID, IPC and mount namespaces, so that none is ever half confined beside another.
 */
export class Instance {
  readonly folders: InstanceFolders;
  readonly #folder: string;
  readonly #use: string;
  readonly #helpers: Helpers;

  constructor(folder: string, helpers: Helpers) {
    this.#folder = folder;
    this.#use = join(folder, "use");
    this.#helpers = helpers;
    this.folders = sharedFolders(folder);
  }

  /** Makes the instance, and calls `use` with its holder's note. */
  async open<Value>(
    { generation, idleTimeoutMs, view }: InstanceOptions,
    use: (holder: string) => Value | Promise<Value>,
  ): Promise<Value> {
    for (const folder of this.folders.values()) makeFolder(folder, 0o700);
    checked("mkfifo", libc().mkfifo(this.#use, 0o600));
    const opened = new Descriptors();
    try {
      // Opening the reading end would block without a writer.
      opened.open(this.#use, constants.O_RDWR);
      const fifo = opened.open(this.#use, constants.O_RDONLY);
      const started = await startHolder(this.#helpers, this.#folder, fifo, idleTimeoutMs, opened);
      return await use(
        JSON.stringify({ ...started, generation, covered: coveredNames(view) } satisfies Holder),
      );
    } finally {
      opened.close();
    }
  }

  enter(spec: LaunchSpec, note: string, sandboxOptions: SandboxOptions): WaitingTree {
    const holder: Holder = JSON.parse(note);
    const [passing, lasting] = [new Descriptors(), new Descriptors()];
    try {
      const shared = {
        holderPid: holder.pid,
        net: pinNamespaces(holder, passing).net,
        folders: this.folders,
      };
      writeSync(lasting.open(this.#use, constants.O_WRONLY | constants.O_NONBLOCK), "\n");
      // An earlier command may have taken away their permissions, and then no later one could start.
      for (const folder of this.folders.values()) chmodSync(folder, 0o700);
      const view = sharedView(spec.view, holder.covered);
      const tree = spawnSandbox({ ...spec, view }, this.#helpers, sandboxOptions, shared);
      void tree.ended.then(() => lasting.close());
      return tree;
    } catch (error) {
      lasting.close();
      throw error;
    } finally {
      passing.close();
    }
  }

  network(note: string, group: number): InstanceNetwork {
    const holder: Holder = JSON.parse(note);
    return {
      nsenter: this.#helpers.nsenter,
      pid: holder.pid,
      group,
      pin: (opened) => pinNamespaces(holder, opened),
    };
  }

  async release(note: string | null): Promise<void> {
    const holder: Holder | null = JSON.parse(note ?? "null");
    if (holder?.boot === bootId()) await pinIdentity(holder)?.kill();
    await removeFolder(this.#folder, this.#helpers);
  }
}
