import { execFileSync } from "node:child_process";
import {
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

export const BUSYBOX = "localhost/sallyport-busybox";
/** With this machine's bash and git. */
export const TOOLS = "localhost/sallyport-tools";

/** Rootless Podman needs an account with subordinate IDs, and tests add none. */
export const WHY_NO_ENGINE = process.getuid() === 0 ? null : "the tests run Podman as root";

/** Podman with a storage root of its own, and images imported from this machine's files. */
export function privateEngine(images: readonly string[]) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "sallyport-podman-")));
  const env = { CONTAINERS_STORAGE_CONF: join(root, "storage.conf") };
  writeFileSync(
    env.CONTAINERS_STORAGE_CONF,
    `[storage]\ndriver = "overlay"\ngraphroot = "${root}/graph"\nrunroot = "${root}/run"\n` +
      '[storage.options.overlay]\nskip_mount_home = "true"\n',
  );
  const podman = (...words: string[]) =>
    execFileSync("podman", words, {
      env: { ...process.env, ...env },
      encoding: "utf8",
      stdio: "pipe",
    }).trim();

  const importImage = (name: string, programs: readonly string[] = name === TOOLS ? ["bash", "git"] : []) => {
    const folder = mkdtempSync(join(root, "image-"));
    fill(folder, programs);
    execFileSync("tar", [
      "-C",
      folder,
      "-cf",
      `${folder}.tar`,
      "bin",
      "usr",
      ...(programs.length ? ["lib", "lib64"] : []),
    ]);
    return podman("import", "--quiet", `${folder}.tar`, name).split("\n").at(-1);
  };
  const ids = Object.fromEntries(images.map((name) => [name, importImage(name)]));

  return {
    env,
    ids,
    podman,
    importImage,
    containers: () => podman("ps", "--all", "--quiet").match(/\w+/g) ?? [],
    remove() {
      podman("rm", "--all", "--force", "--time", "0");
      rmSync(root, { recursive: true, force: true, maxRetries: 10 });
    },
  };
}

function fill(folder: string, programs: readonly string[]) {
  const copy = (source: string, target: string) => {
    mkdirSync(dirname(join(folder, target)), { recursive: true });
    copyFileSync(source, join(folder, target));
  };
  const output = (...argv: string[]) => execFileSync(argv[0], argv.slice(1), { encoding: "utf8" }).trim();
  const find = (name: string) => output("sh", "-c", 'PATH=/usr/bin:/bin; command -v "$0"', name);
  copy(find("busybox"), "usr/bin/busybox");
  mkdirSync(join(folder, "lib64"));
  symlinkSync("usr/bin", join(folder, "bin"));
  for (const applet of output(find("busybox"), "--list").split("\n"))
    if (applet !== "busybox") symlinkSync("busybox", join(folder, "usr/bin", applet));
  for (const name of programs) {
    copy(find(name), `usr/bin/${name}`);
    for (const library of output("ldd", find(name)).match(/\/\S+/g)) copy(library, library);
  }
}
