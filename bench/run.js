// Runs every NAME.bench.js here, or those named, each in a process of its own. Exits 1 if a target is missed.
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { availableParallelism, cpus, loadavg, release, totalmem, type } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const SUFFIX = ".bench.js";
const folder = fileURLToPath(new URL(".", import.meta.url));
const known = readdirSync(folder)
  .filter((file) => file.endsWith(SUFFIX))
  .map((file) => file.slice(0, -SUFFIX.length))
  .sort();
const wanted = process.argv.length > 2 ? process.argv.slice(2) : known;

const unknown = wanted.find((name) => !known.includes(name));
if (unknown !== undefined) {
  console.error(`There is no benchmark ${JSON.stringify(unknown)}. Choose from: ${known.join(", ")}`);
  process.exit(2);
}

installCompetitors();
console.log(describeMachine());
for (const name of wanted) {
  console.log(`\n== ${name}`);
  const { status } = spawnSync(process.execPath, [join(folder, name + SUFFIX)], { stdio: "inherit" });
  if (status !== 0) process.exitCode = 1;
}

function installCompetitors() {
  const isCurrent =
    spawnSync(process.execPath, ["../scripts/modules-current.js"], { cwd: folder }).status === 0;
  if (isCurrent) return;
  console.error("bench: installing the packages in bench/package-lock.json");
  const args = ["ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix", folder];
  if (spawnSync("npm", args, { cwd: folder, stdio: "inherit" }).status !== 0) process.exit(2);
}

function describeMachine() {
  return [
    `${availableParallelism()} x ${cpus()[0]?.model}`,
    `${(totalmem() / 2 ** 30).toFixed(0)} GiB`,
    `${type()} ${release()} ${process.arch}`,
    `Node ${process.version}`,
    `load ${loadavg()[0].toFixed(1)}`,
  ].join(", ");
}
