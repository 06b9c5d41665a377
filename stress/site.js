import { execFileSync } from "node:child_process";
import { chmodSync, chownSync, mkdirSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const OPERATOR_UID = 54321;
export const BROKER_UID = 54322;

/** Every command leaves one line in `ran`, which is not on the disk that fills. */
const WORK = `echo "$1" >> ran
case $2 in
  nap) sleep 0.2 ;;
  stray) setsid sleep 9999 >/dev/null 2>&1 & ;;
  hang) sleep 9999 ;;
esac
`;

/** Lays out the run's folders under `root`. */
export function makeSite({ root, entries }) {
  process.umask(0o022);
  chmodSync(root, 0o755);
  const at = (...parts) => join(root, ...parts);
  const folder = (path, uid, mode) => {
    mkdirSync(path);
    chownSync(path, uid, uid);
    chmodSync(path, mode);
    return path;
  };
  const mount = (...words) => execFileSync("mount", words);

  // The other UIDs may have no way to the checkout or to this Node.
  const code = folder(at("sallyport"), 0, 0o755);
  mount("--bind", "-o", "ro", fileURLToPath(new URL("..", import.meta.url)), code);
  const node = join(folder(at("bin"), 0, 0o755), "node");
  writeFileSync(node, "");
  mount("--bind", "-o", "ro", process.execPath, node);
  const disk = folder(at("disk"), 0, 0o755);
  mount("-t", "tmpfs", "-o", `size=${32 * 1024 + 16 * entries}k,mode=755`, "stress", disk);

  const workspace = folder(at("workspace"), OPERATOR_UID, 0o777);
  writeFileSync(join(workspace, "work.sh"), WORK);
  const ran = join(workspace, "ran");
  writeFileSync(ran, "");
  chownSync(ran, OPERATOR_UID, OPERATOR_UID);
  chmodSync(ran, 0o666);
  return {
    ...{ root, code, node, disk, workspace, ran },
    state: folder(join(disk, "state"), OPERATOR_UID, 0o700),
    brokerState: folder(join(disk, "broker"), BROKER_UID, 0o700),
    socket: join(folder(at("broker"), BROKER_UID, 0o755), "socket"),
  };
}

/** Takes whatever is free. Call it again to take what has been freed since. */
export function fillDisk({ disk }) {
  const { bavail, bsize } = statfsSync(disk);
  try {
    writeFileSync(join(disk, "ballast"), Buffer.alloc(bavail * bsize), { flag: "a" });
  } catch (error) {
    if (error.code !== "ENOSPC") throw error;
  }
}

export function freeDisk({ disk }) {
  rmSync(join(disk, "ballast"));
}
