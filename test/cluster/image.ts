// Builds the shipped Containerfile with Podman, on a machine that reaches no image registry.
import { execFile, execFileSync } from "node:child_process";
import { readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { root as checkout } from "../docs/pages.js";
import { debianSources, npmFolder, output } from "../hosts/debian.js";
import { cached } from "../hosts/kit.js";

export const GATE_IMAGE = "localhost/sallyport:test";
/** Its command only waits, so that it can also hold a pod open. */
export const BASE_IMAGE = "localhost/sallyport-node";

const SQLITE = join(checkout, "node_modules/better-sqlite3");
const SETTINGS = [
  'CMD ["sleep", "infinity"]',
  "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
  `ENV npm_config_registry=${output("npm", "config", "get", "registry")}`,
  "ENV npm_config_cafile=/opt/machine/ca.crt",
  "ENV npm_config_better_sqlite3_local_prebuilds=/opt/machine",
];

/**
 * Stands in for Node's slim image: a minimal Debian with this machine's Node, npm and certificates. The checkout's
 * SQLite binary stands in for the one that better-sqlite3's install script would download.
 */
function baseArchive(): string {
  const { version } = JSON.parse(readFileSync(join(SQLITE, "package.json"), "utf8"));
  const prebuilt = `better-sqlite3-v${version}-node-v${process.versions.modules}-linux-${process.arch}.tar.gz`;
  const hooks = [
    'install -D "$NODE" "$1/usr/local/bin/node"',
    'cp -R "$NPM" "$1/opt/npm" && ln -s /opt/npm/bin/npm-cli.js "$1/usr/local/bin/npm"',
    'install -Dm644 /etc/ssl/certs/ca-certificates.crt "$1/opt/machine/ca.crt"',
    `tar -czf "$1/opt/machine/${prebuilt}" -C "$SQLITE" build/Release/better_sqlite3.node`,
  ];
  const options = ["--variant=minbase", ...hooks.map((hook) => `--customize-hook=${hook}`)];
  const sources = debianSources();
  const folder = cached("node-base", [sources, options, process.version], (folder) =>
    execFileSync("mmdebstrap", ["--quiet", ...options, "", join(folder, "root.tar"), ...sources], {
      env: { ...process.env, NODE: realpathSync(process.execPath), NPM: npmFolder(), SQLITE },
    }),
  );
  return join(folder, "root.tar");
}

/** Writes both images to `archive`. Layers are kept in the cache, so only what has changed is built again. */
export async function buildImages(archive: string): Promise<void> {
  const base = baseArchive();
  const storage = cached("podman", [base, SETTINGS], () => {});
  const script = `
    storage=$1 base=$2 archive=$3 && shift 3
    mount -t tmpfs tmpfs /var/lib
    mkdir /var/lib/run
    podman() {
      command podman --root "$storage" --runroot /var/lib/run --tmpdir /var/lib/run/tmp \
        --storage-driver overlay --cgroup-manager cgroupfs --events-backend none "$@"
    }
    podman image exists ${BASE_IMAGE} || podman import "$@" "$base" ${BASE_IMAGE}
    podman build --layers --pull=never --isolation chroot --build-arg BASE=${BASE_IMAGE} --tag ${GATE_IMAGE} .
    podman save --multi-image-archive --output "$archive" ${GATE_IMAGE} ${BASE_IMAGE}
    podman image prune --force --filter until=168h`;
  const words = [storage, base, archive, ...SETTINGS.map((setting) => `--change=${setting}`)];
  await promisify(execFile)("unshare", ["--mount", "bash", "-ec", script, "bash", ...words], {
    cwd: checkout,
    maxBuffer: 2 ** 26,
  });
}
