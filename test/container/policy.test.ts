import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runArguments } from "../../src/spawn/container/arguments.js";
import { expectedFiles, requireMaps, requireMounts } from "../../src/spawn/container/inspection.js";
import { open } from "../gate/open.js";
import { scratch } from "../support/index.js";

const image = "localhost/any";
const uid_map = ["0:200000:10"];

test.each([
  [{ container: {} }, /container\.image/],
  [{ container: { image: "--privileged" } }, /expected an image/],
  [{ container: { image, uid_map: ["0:0:1"] } }, /HOST above 0/],
  [{ container: { image, uid_map: [...uid_map, "10:200009:1"] } }, /do not overlap/],
  [{ container: { image, gid_map: uid_map } }, /a uid_map beside it/],
  [{ container: { image, uid_map, engine: "docker" } }, /needs Podman/],
  [{ container: { image, uid_map }, sandbox: { backend: "landlock" } }, /needs the container backend/],
  [{ container: { image, uid_map }, broker: { socket: "/s", uid: 5 } }, /\[broker]/],
])("the policy %j is rejected", async (policy, cause) => {
  await expect(open(policy)).rejects.toThrow(cause);
});

test("the container backend needs an image", async () => {
  const { gate } = await open({ default: "allow", sandbox: { backend: "container" } });
  expect(await gate.run({ argv: ["true"] })).toMatchObject({
    code: "backend-unavailable",
    remedy: expect.stringContaining("container.image"),
  });
});

test("a process whose IDs are not the policy's fails the check from outside", () => {
  const map = [{ inside: 0, host: 200000, count: 10 }];
  expect(() => requireMaps(process.pid, { uid: map, gid: map })).toThrow(/uid_map is .* not the policy's/);
});

// A real engine cannot be made to mount wrongly on demand, so these descriptions are written by hand.
test("a container whose mounts are not the plan's is never released", () => {
  const volumes = [{ target: "/a b", source: "/a b", isWritable: false }];
  const check = (mounts, file = "1:2") => {
    const table = mounts.map((mount) => `1 1 0:1 / ${mount}`).join("\n");
    return () => requireMounts(`${table}\n\n${file}\n`, volumes, new Map([["/a b", "1:2"]]));
  };
  const sound = ["/ ro", "/a\\040b ro,nosuid"];
  expect(check(sound)).not.toThrow();
  expect(check(sound, "1:3")).toThrow("is not the host's");
  expect(check(["/ ro"])).toThrow("was not mounted");
  expect(check([...sound, "/ rw"])).toThrow("root is not read-only");
  expect(check([...sound, "/a\\040b/disk rw"])).toThrow("left /a b/disk writable");
});

test("a source that has become a link is not mounted", () => {
  const { workspace, outside, state } = scratch();
  const source = join(workspace, "swapped");
  symlinkSync(outside, source);
  expect(() => expectedFiles([{ target: source, source, isWritable: true }], state)).toThrow("changed while");
});

test("Docker gets only options that its reference lists", () => {
  const documented =
    `rm pull read-only cap-drop security-opt ipc cgroupns init no-healthcheck log-driver workdir env
    network label mount tmpfs entrypoint`.split(/\s+/);
  const probed = { image, bash: null, engineOptions: [], runOptions: [], userOptions: [] };
  const volumes = ["/a", null].map((source) => ({ target: "/a", source, isWritable: true }));
  const shape = { labels: ["sallyport.entry=a"], volumes, holder: "h", options: [], script: ["true"] };
  const words = runArguments({ engine: { name: "docker" }, probed }, shape);
  expect(new Set(words.flatMap((word) => /^--([\w-]+)/.exec(word)?.[1] ?? []))).toEqual(new Set(documented));
  expect(words.join(" ")).not.toContain("notmpcopyup");
});
