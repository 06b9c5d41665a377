// Whole processes, from start to exit: `sallyport run -- true` against sandbox-runtime's `srt true`.
import { spawn } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { succeeded } from "./support/child.js";
import { measure, scratchFolders, target } from "./support/harness.js";

const sallyport = binOf("../", "sallyport");
const srt = binOf("node_modules/@anthropic-ai/sandbox-runtime/", "srt");

const pinned = place();
await node(pinned, sallyport, "init");
writeFileSync(
  join(pinned.cwd, "sallyport.toml"),
  '\n[[rule]]\nid = "bench"\ndecision = "allow"\ncommand = ["true"]\n',
  { flag: "a" },
);
await node(pinned, sallyport, "trust", "--yes");

const [BUILT_IN, PINNED] = ["sallyport run -- true", "the same, with a policy file"];
const ms = await measure(
  [
    contender(BUILT_IN, place(), sallyport, "run", "--", "true"),
    contender(PINNED, pinned, sallyport, "run", "--", "true"),
    contender(
      "the same, with no code cache",
      place({ NODE_DISABLE_COMPILE_CACHE: "1" }),
      sallyport,
      "run",
      "--",
      "true",
    ),
    contender("srt true", place(), srt, "true"),
    contender("node alone", place(), "--eval", ""),
  ],
  { rounds: 50 },
);
target("srt / sallyport", ms["srt true"] / ms[BUILT_IN], { atLeast: 2 });
target("srt / sallyport with a policy file", ms["srt true"] / ms[PINNED], { atLeast: 2 });

function contender(name, where, ...args) {
  return { name, run: () => node(where, ...args) };
}

function node(where, ...args) {
  return succeeded(spawn(process.execPath, args, { ...where, stdio: ["ignore", "pipe", "pipe"] }));
}

/** Each gets an empty workspace and home, and so its default settings. */
function place(more = {}) {
  const { workspace, state: home } = scratchFolders();
  mkdirSync(home, { mode: 0o700 });
  return { cwd: workspace, env: { PATH: process.env.PATH, HOME: home, ...more } };
}

function binOf(folder, name) {
  const root = fileURLToPath(new URL(folder, import.meta.url));
  return join(root, JSON.parse(readFileSync(join(root, "package.json"), "utf8")).bin[name]);
}
