import { execFileSync } from "node:child_process";
import { readdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { cached } from "./kit.js";

export const IMAGE = "localhost/sallyport-debian";

const IMAGE_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const PACKAGES = ["bubblewrap", "ca-certificates", "curl", "git", "libstdc++6", "procps", "python3"];

/** The root of an image, as a tar file: the Debian of this machine's apt sources, with its Node and npm. */
export function imageArchive(): string {
  const sources = debianSources();
  const hooks = [
    // Node keeps its path, which the conformance suite asks of an image.
    'install -D "$NODE" "$1$NODE" && ln -s "$NODE" "$1/usr/local/sbin/node"',
    'cp -R "$NPM" "$1/opt/npm" && ln -s /opt/npm/bin/npm-cli.js "$1/usr/local/bin/npm"',
    'chroot "$1" useradd --create-home --uid 1000 user',
  ];
  const options = [
    ...["--variant=essential", `--include=passwd,mawk,${PACKAGES}`],
    ...hooks.map((hook) => `--customize-hook=${hook}`),
  ];
  const folder = cached("debian", [sources, options, process.execPath, process.version], (folder) =>
    execFileSync("mmdebstrap", ["--quiet", ...options, "", join(folder, "root.tar"), ...sources], {
      env: { ...process.env, NODE: process.execPath, NPM: npmFolder() },
    }),
  );
  return join(folder, "root.tar");
}

/** The same image, in the form that `docker save` writes. Its command only waits, so that it can also hold a pod open. */
export function loadableArchive(): string {
  const root = imageArchive();
  const folder = cached("loadable", root, (folder) => {
    const [layer] = output("sha256sum", root).split(" ");
    const config = { Cmd: ["sleep", "infinity"], Env: [`PATH=${IMAGE_PATH}`] };
    const rootfs = { type: "layers", diff_ids: [`sha256:${layer}`] };
    const files = {
      "config.json": { architecture: output("dpkg", "--print-architecture"), os: "linux", config, rootfs },
      "manifest.json": [{ Config: "config.json", RepoTags: [`${IMAGE}:latest`], Layers: [basename(root)] }],
    };
    for (const [name, value] of Object.entries(files))
      writeFileSync(join(folder, name), JSON.stringify(value));
    const members = [...Object.keys(files), "-C", dirname(root), basename(root)];
    execFileSync("tar", ["-cf", "image.tar", ...members], { cwd: folder });
  });
  return join(folder, "image.tar");
}

/** A folder in which Debian's packages are unpacked. None of their scripts runs, so no service starts. */
export function unpacked(packages: readonly string[]): string {
  return cached("unpacked", [debianSources(), packages], (folder) => {
    execFileSync("apt-get", ["download", "-qq", ...packages], { cwd: folder, stdio: "pipe" });
    for (const name of readdirSync(folder)) {
      execFileSync("dpkg-deb", ["--extract", name, "."], { cwd: folder });
      rmSync(join(folder, name));
    }
  });
}

export function npmFolder(): string {
  return join(realpathSync(output("sh", "-c", "command -v npm")), "../..");
}

export function debianSources(): string[] {
  const format = "deb $(REPO_URI) $(RELEASE) main";
  const lines = output("apt-get", "indextargets", "--format", format, "Origin: Debian", "Component: main");
  if (lines === "") throw new Error("apt knows no Debian source. On Debian, run `apt-get update`.");
  return [...new Set(lines.split("\n"))];
}

export function output(program: string, ...words: string[]): string {
  return execFileSync(program, words, { encoding: "utf8" }).trim();
}
