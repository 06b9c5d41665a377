import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll } from "vitest";
import type { Identity } from "./identities.js";

/** Where an identity finds Node and the built package. */
export interface Installation {
  readonly node: string;
  /** Holds package.json, dist and node_modules. */
  readonly root: string;
}

const checkout = realpathSync(fileURLToPath(new URL("../..", import.meta.url)));
const known = new Map<number, Installation>();
let copies: string | undefined;

afterAll(() => {
  if (copies !== undefined) rmSync(copies, { recursive: true, force: true });
});

/** The checkout and this Node, or, where the identity cannot read them, copies made once per test file. */
export function installationFor(identity: Identity): Installation {
  const installation = known.get(identity.uid) ?? {
    node: can(identity, "-x", process.execPath) ? process.execPath : copyOfNode(),
    root: can(identity, "-r", join(checkout, "package.json")) ? checkout : copyOfPackage(),
  };
  known.set(identity.uid, installation);
  return installation;
}

function can(identity: Identity, test: "-r" | "-x", path: string): boolean {
  const [program, ...rest] = identity.prefix;
  if (program === undefined) return existsSync(path);
  return spawnSync(program, [...rest, "test", test, path], { cwd: "/" }).status === 0;
}

function copyOfNode(): string {
  return join(copyInto("bin", [process.execPath]), "node");
}

/** Without the development packages, which are most of node_modules. */
function copyOfPackage(): string {
  const { packages } = JSON.parse(readFileSync(join(checkout, "package-lock.json"), "utf8"));
  const needed = Object.keys(packages).filter(
    (path) => path !== "" && !packages[path].dev && existsSync(join(checkout, path)),
  );
  return copyInto("sallyport", ["--parents", "package.json", "dist", ...needed]);
}

function copyInto(name: string, sources: readonly string[]): string {
  copies ??= realpathSync(mkdtempSync(join(tmpdir(), "sallyport-copy-")));
  chmodSync(copies, 0o755);
  const folder = join(copies, name);
  mkdirSync(folder);
  execFileSync("cp", ["-RH", "--reflink=auto", ...sources, folder], { cwd: checkout });
  execFileSync("chmod", ["-R", "a+rX", folder]);
  return folder;
}
