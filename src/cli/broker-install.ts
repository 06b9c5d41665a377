import { statSync } from "node:fs";
import { dirname } from "node:path";
import type { Command } from "commander";
import { type Change, install, type Place, uninstall } from "../broker/install/files.js";
import { ACCOUNT, UNIT } from "../broker/install/units.js";
import { ownScript } from "../spawn/own-script.js";
import { addUid, type CommonOptions, once, onePath, parseUid } from "./options.js";
import { print, printJson, warn, warnOfUnused } from "./output.js";

interface Options extends CommonOptions {
  readonly root?: string;
  readonly dryRun?: true;
  readonly allowUid?: readonly number[];
  readonly uid?: number;
  readonly socket?: string;
  readonly socketGroup?: string;
}

const DEFAULT_SOCKET: string = "/run/sallyport/broker.sock";

export function defineInstall(broker: Command): void {
  withPlace(broker.command("install"))
    .description("write the broker's systemd units and its sysusers entry")
    .option("--allow-uid <uid>", "a UID that may ask for launches; repeat for more", addUid)
    .option("--uid <uid>", "the UID of the broker's account (default: any free one)", parseUid)
    .option("--socket <path>", `where to listen (default: ${DEFAULT_SOCKET})`, onePath)
    .option("--socket-group <group>", "who may connect (default: the one allowed UID)", once)
    .addHelpText("after", "\nExamples:\n  sallyport broker install --allow-uid 1000 --dry-run")
    .action(runInstall);
  withPlace(broker.command("uninstall"))
    .description("remove the files that install wrote")
    .addHelpText("after", "\nExamples:\n  sallyport broker uninstall --dry-run")
    .action(runUninstall);
}

function withPlace(command: Command): Command {
  return command
    .option("--root <dir>", "work below this folder instead of /", onePath)
    .option("--dry-run", "show the changes, and make none");
}

function runInstall(options: Options): void {
  const { allowUid = [], uid, socket = DEFAULT_SOCKET, socketGroup } = options;
  const command = ownScript("cli/main.js") as readonly [string, string];
  const deployment = { command, socket, socketGroup, uid, allowedUids: [...new Set(allowUid)] };
  report(options, install(deployment, placeOf(options)), [
    "systemd-sysusers",
    "systemctl daemon-reload",
    `systemctl enable --now ${UNIT}.socket`,
    `systemctl try-restart ${UNIT}.service`,
    `id -u ${ACCOUNT}`,
  ]);
  for (const closed of new Set(command.flatMap(closedToOthers))) {
    warn(
      `${closed} is closed to other users, so the broker may not start. Install Node and Sallyport system-wide.`,
    );
  }
}

function runUninstall(options: Options): void {
  report(options, uninstall(placeOf(options)), [
    `systemctl stop ${UNIT}.socket ${UNIT}.service`,
    "systemctl daemon-reload",
  ]);
}

function placeOf({ root = "/", dryRun }: Options): Place {
  return { root, dryRun: dryRun === true };
}

function report(options: Options, files: readonly Change[], next: readonly string[]): void {
  warnOfUnused(options, ["policy", "state", "workspace"]);
  if (options.json) {
    printJson({ dryRun: options.dryRun === true, files, next });
    return;
  }
  for (const { path, action, text } of files) {
    const verb = action === "none" ? "unchanged" : options.dryRun ? `would ${action}` : `${action}d`;
    print(`${verb}: ${path}`);
    if (options.dryRun) for (const line of text?.split("\n") ?? []) print(line && `    ${line}`);
  }
  if (options.dryRun || files.every(({ action }) => action === "none")) return;
  for (const line of ["Next, as root:", ...next.map((step) => `  ${step}`)]) print(line);
}

/** The outermost part of a path that other users cannot enter or read. */
function closedToOthers(path: string): string[] {
  const above = path === "/" ? [] : closedToOthers(dirname(path));
  const stats = statSync(path);
  return above.length > 0 || stats.mode & (stats.isDirectory() ? 0o1 : 0o4) ? above : [path];
}
