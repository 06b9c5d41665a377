import { linkSync, mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { pinPolicy, trustPolicy } from "../../src/operator/pin.js";
import { trustAtStart } from "../../src/operator/trust-at-start.js";
import { readPin } from "../../src/store/pins.js";
import { PolicyInForce } from "../../src/store/policy-in-force.js";
import { ALLOW, DENY, scratch } from "./scratch.js";

/** Writes a ConfigMap's volume as the kubelet does, and removes the version before. */
function volume(folder) {
  let version = 0;
  return (files) => {
    const name = `..2027_01_01_${++version}`;
    mkdirSync(join(folder, name), { recursive: true });
    for (const [key, text] of Object.entries(files)) {
      writeFileSync(join(folder, name, key), text, { mode: 0o444 });
      if (version === 1) symlinkSync(`..data/${key}`, join(folder, key));
    }
    symlinkSync(name, join(folder, "..data_tmp"));
    renameSync(join(folder, "..data_tmp"), join(folder, "..data"));
    rmSync(join(folder, `..2027_01_01_${version - 1}`), { recursive: true, force: true });
  };
}

async function start(options) {
  await trustAtStart(options);
  const inForce = new PolicyInForce(await pinPolicy(options), options.state);
  return () => `${inForce.current().standing} ${inForce.current().policy.default}`;
}

test("each start pins a ConfigMap as it is, and a running gate obeys no swap", async () => {
  const { root, workspace } = scratch();
  const publish = volume(join(root, "config"));
  const options = { policy: join(root, "config/sallyport.toml"), workspace, state: join(root, "new/state") };
  publish({ "sallyport.toml": DENY });
  const first = await start(options);
  expect(first()).toBe("pinned deny");
  publish({ "sallyport.toml": DENY });
  expect(first()).toBe("pinned deny");
  publish({ "sallyport.toml": ALLOW });
  expect(first()).toBe("changed deny");
  expect((await start(options))()).toBe("pinned allow");
});

test("a file in the workspace, or behind a link there, is not pinned", async () => {
  const { root, workspace, state, path } = scratch();
  writeFileSync(path, ALLOW);
  mkdirSync(join(root, "etc/inner"), { recursive: true });
  writeFileSync(join(root, "etc/policy.toml"), ALLOW);
  symlinkSync(join(root, "etc/inner"), join(workspace, "link"));
  symlinkSync(path, join(root, "into.toml"));
  symlinkSync("workspace/link/../policy.toml", join(root, "through.toml"));
  for (const policy of [path, join(root, "into.toml"), join(root, "through.toml")]) {
    await expect(trustAtStart({ policy, workspace, state })).rejects.toThrow(`${workspace}, the workspace`);
    expect(readPin(state, policy)).toBeNull();
  }
});

test("nor is one that the new or the pinned policy lets commands write", async () => {
  const { root, workspace, state } = scratch();
  const policy = join(root, "etc/policy.toml");
  const options = { policy, workspace, state };
  mkdirSync(join(root, "etc"));
  writeFileSync(policy, 'sandbox.write = [".", "../etc"]');
  await expect(trustAtStart(options)).rejects.toThrow("which the new policy makes writable");
  const { digest } = await trustPolicy({ path: policy, state });
  writeFileSync(policy, ALLOW);
  await expect(trustAtStart(options)).rejects.toThrow("which the pinned policy makes writable");
  expect(readPin(state, policy).digest).toBe(digest);
});

test("nor one with a hard link that commands may write through", async () => {
  const { root, workspace, state, path } = scratch();
  const policy = join(root, "policy.toml");
  writeFileSync(policy, 'sandbox.unprotect = ["hard-links"]');
  linkSync(policy, path);
  await expect(trustAtStart({ policy, workspace, state })).rejects.toThrow("another hard link");
});
