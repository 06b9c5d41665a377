// What programs are written against. A release may add to these snapshots, and never takes from them.
// After a deliberate addition: npx vitest run test/surface --update
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { cliArgv, runProgram, scratch } from "../support/index.js";
import { reachableFrom } from "./declarations.js";

const root = fileURLToPath(new URL("../..", import.meta.url));

test("the exports, and every type that they lead to", async () => {
  const { exports } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const entries = Object.entries(exports).flatMap(([path, { types }]) =>
    types ? { path, ...reachableFrom(join(root, types)) } : [],
  );
  const names = entries.map(({ path, exported }) => `${path}: ${exported.join(", ")}`);
  const declarations = [...new Set(entries.flatMap((entry) => entry.declarations))].sort();
  await expect(`${[...names, ...declarations].join("\n\n")}\n`).toMatchFileSnapshot("exports.txt");
});

test("the CLI's subcommands, arguments and flags", async () => {
  const where = scratch();
  const describe = async (words) => {
    const { stdout } = await runProgram(where, [...cliArgv(where), ...words, "--help"]);
    const listed = (heading) =>
      new RegExp(`^${heading}:\\n(.*?)(\\n\\n|$(?!\\n))`, "ms")
        .exec(stdout)?.[1]
        .match(/^ {2}\S.*?(?= {2}|$)/gm) ?? [];
    const lines = [stdout.split("\n")[0], ...listed("Options")];
    const subcommands = listed("Commands").map((line) => line.trim().split(" ")[0]);
    for (const name of subcommands.filter((name) => name !== "help"))
      lines.push("", ...(await describe([...words, name])));
    return lines;
  };
  await expect(`${(await describe([])).join("\n")}\n`).toMatchFileSnapshot("flags.txt");
});

test("the fields that --json prints", async () => {
  const where = scratch();
  const lines = [];
  const json = async (label, ...rest) => {
    const words = label.split(" (")[0].split(" ");
    const { stdout } = await runProgram(where, [
      ...cliArgv(where),
      ...words,
      "--json",
      "--state",
      where.state,
      ...rest,
    ]);
    const value = JSON.parse(stdout.split("\n")[0]);
    lines.push(`${label}: ${[...new Set(fieldsOf(value))].sort().join(" ")}`);
    return value;
  };
  const push = ["--owner", "a", "--", "git", "push"];
  await json("init");
  await json("trust", "--yes");
  await json("doctor");
  await json("check", ...push);
  await json("run (exited)", "--", "true");
  const { approvalId } = await json("run (refused)", ...push);
  await json("approvals");
  await json("approve", approvalId);
  await json("deny", approvalId);
  const always = (await json("run (refused, to grant)", "--", "git", "clean")).approvalId;
  await json("approve (always)", always, "--always", "--by", "ada", "--reason", "routine");
  await json("grants");
  const { id } = await json("run (job)", "--owner", "a", "--background", "--stdin", "--", "cat");
  await json("send", id, "line");
  await json("jobs");
  await json("logs", id);
  await json("owners");
  await json("kill", id);
  await json("wait", id);
  await json("stop", "a");
  await json("clear-caches", "a");
  const touched = await json("run (changing)", "--", "touch", "made");
  await json("changes", touched.id);
  await json("undo", touched.id);
  const plant = ["--", "touch", ".envrc"];
  const planted = await json("run (held)", ...plant);
  await json("held");
  await json("discard", planted.id);
  const planter = await json("run (job, held)", "--background", ...plant);
  await json("wait (held)", planter.id);
  await json("jobs (held)");
  await json("logs (held)", planter.id);
  await json("accept", planter.id);
  for (const name of ["verify", "replay", "suggest", "recover"]) await json(`audit ${name}`);
  await json("audit replay (against)", "--against", where.write("../other.toml", 'default = "deny"'));
  await json("token create", "--name", "ada", "--role", "agent", "--owner", "a");
  await json("token list");
  await json("token revoke", "ada");
  await json("gc");
  await json("audit prune", "--before", "1d");
  await json("test", "--runs", "5");
  await json("wait (error)", "unknown");
  await expect(`${lines.join("\n")}\n`).toMatchFileSnapshot("json.txt");
});

function fieldsOf(value, path = "") {
  if (Array.isArray(value)) return value.flatMap((item) => fieldsOf(item, `${path}[]`));
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) => [
    `${path}.${key}`,
    ...fieldsOf(inner, `${path}.${key}`),
  ]);
}
