// What can be told of the manifests with no cluster. `npm run test:cluster` deploys them.
import { writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { ageMsOf } from "../../src/cli/options.js";
import { isWithin } from "../../src/paths.js";
import { SYSTEM_FOLDERS } from "../../src/spawn/system-view.js";
import { read } from "../docs/pages.js";
import { runCli, scratch } from "../support/index.js";

const pod = parse(read("deploy/gates/stateful-set.yaml")).spec.template.spec;
const [{ args, volumeMounts }] = pod.containers;
const shipping = parse(read("deploy/ship-journal/arguments.yaml")).map(({ value }) => value);
const given = (flag) => args.find((word) => word.startsWith(`${flag}=`)).slice(flag.length + 1);

test("the CLI has every flag that the manifests give", async () => {
  const [subcommand, ...flags] = [...args, ...shipping].map((word) => word.split("=")[0]);
  const { stdout } = await runCli(scratch(), [subcommand, "--help"]);
  const known = [...stdout.matchAll(/^ {2}(--[a-z-]+)/gm)].map(([, flag]) => flag);
  expect(known).toEqual(expect.arrayContaining(flags));
});

test("a pod is given longer to end than its commands are", () => {
  expect(pod.terminationGracePeriodSeconds * 1000).toBeGreaterThan(ageMsOf(given("--grace")) + 10_000);
});

test.each(["--tls-key", "--tokens", "--policy"])(
  "%s is in a read-only volume that commands do not see",
  (flag) => {
    const path = given(flag);
    expect(volumeMounts.filter(({ mountPath }) => isWithin(path, mountPath))).toMatchObject([
      { readOnly: true },
    ]);
    expect(SYSTEM_FOLDERS.filter((folder) => isWithin(path, folder))).toEqual([]);
  },
);

test("the ConfigMap's policy loads with its baseline, and both decide", async () => {
  const where = scratch();
  const [{ files }] = parse(read("deploy/gates/kustomization.yaml")).configMapGenerator;
  for (const name of files) writeFileSync(join(where.outside, name), read(`deploy/gates/${name}`));
  const policy = join(where.outside, basename(given("--policy")));
  const check = async (command) =>
    JSON.parse((await runCli(where, ["check", "--json", "--policy", policy, "-c", command])).stdout);
  expect(await check("git status")).toMatchObject({ decision: "allow" });
  expect(await check("git push")).toMatchObject({ decision: "ask" });
  expect(await check("npm publish")).toMatchObject({ decision: "deny" });
});
