import type { Command } from "commander";
import { defineInstall } from "../broker-install.js";
import { ENDING_SIGNALS } from "../exit-status.js";
import { usageError } from "../failure.js";
import { addUid, type CommonOptions, onePath, parseMode } from "../options.js";
import { printJson, warn, warnOfUnused } from "../output.js";
import { throttledLog } from "../throttled-log.js";

interface ServeOptions extends CommonOptions {
  readonly socket?: string;
  readonly socketMode?: number;
  readonly allowUid?: readonly number[];
}

export const HELP: string = `
Here --state is the broker's own folder (default: the socket's path with ".state" added).
Examples:
  sallyport broker --socket /run/sallyport/broker.sock --socket-mode 0660 --allow-uid 1000
  sallyport broker install --allow-uid 1000`;

export function define(command: Command): void {
  command
    .description("serve launches as this UID, for gates that run as another")
    .option("--socket <path>", "where to listen, unless systemd passes the socket", onePath)
    .option("--socket-mode <mode>", "the socket's permissions, in octal (default: 0600)", parseMode)
    .option("--allow-uid <uid>", "a UID that may ask for launches; repeat for more", addUid)
    .hook("preSubcommand", (_, subcommand) => {
      // Otherwise `broker --socket PATH install` would install with another socket.
      const { policy, state, workspace, ...own } = command.opts();
      if (Object.keys(own).length > 0) throw usageError(`Give the options after "${subcommand.name()}".`);
      warnOfUnused({ policy, state, workspace }, ["policy", "state", "workspace"]);
    })
    .action(serve);
  defineInstall(command);
}

async function serve(options: ServeOptions): Promise<void> {
  const { socket, socketMode = 0o600, allowUid = [], state } = options;
  warnOfUnused(options, ["policy", "workspace"]);
  const { startBroker } = await import("../../broker/start.js");
  const broker = await startBroker({ socket, socketMode, allowedUids: allowUid, state, log: throttledLog() });
  if (options.json) printJson({ socket: broker.socket, uid: process.geteuid?.() });
  warn(`The broker is listening at ${broker.socket} as UID ${process.geteuid?.()}.`);
  if (allowUid.length === 0) warn("No --allow-uid was given, so everyone is refused.");
  await new Promise((resolve) => {
    for (const signal of ENDING_SIGNALS) process.on(signal, resolve);
  });
  await broker.close();
  process.exit();
}
