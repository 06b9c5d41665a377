// Exits 0 when node_modules holds what package-lock.json names. File times would not do: a checkout resets them.
import { existsSync, readFileSync } from "node:fs";

const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

const current = Object.entries(readJson("package-lock.json").packages).every(([folder, locked]) => {
  if (folder === "") return true;
  const manifest = `${folder}/package.json`;
  return existsSync(manifest) ? readJson(manifest).version === locked.version : locked.optional === true;
});
process.exitCode = current ? 0 : 1;
