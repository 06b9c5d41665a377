import { execFileSync } from "node:child_process";
import {
  mkdirSync,
  readdirSync,
  renameSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join, relative } from "node:path";
import { describe, expect, test } from "vitest";
import { pinPolicy, trustPolicy } from "../../src/operator/pin.js";
import { claimPin } from "../../src/operator/records.js";
import { BUILT_IN_POLICY } from "../../src/policy/built-in.js";
import { readPin, readRevision } from "../../src/store/pins.js";
import { PolicyInForce } from "../../src/store/policy-in-force.js";
import { ALLOW, DENY, scratch } from "./scratch.js";

/** What a newly opened gate would find, such as "pinned deny". */
async function opened({ workspace, state }, policy) {
  const current = new PolicyInForce(await pinPolicy({ policy, workspace, state }), state).current();
  return `${current.standing} ${current.policy.default}`;
}

function relink(path, target) {
  rmSync(path, { force: true });
  symlinkSync(target, path);
}

test("the built-in policy and an object are pinned by digest", async () => {
  const { workspace, state } = scratch();
  expect(await pinPolicy({ workspace, state })).toEqual({ kind: "fixed", policy: BUILT_IN_POLICY });
  expect(readRevision(state, BUILT_IN_POLICY.digest)).toEqual(BUILT_IN_POLICY);
  const { policy } = await pinPolicy({ policy: { default: "deny" }, workspace, state });
  expect(readRevision(state, policy.digest)).toEqual({ ...policy, default: "deny" });
});

describe("a named file", () => {
  test("is pinned at first use only, under any spelling", async () => {
    const place = scratch();
    writeFileSync(place.path, DENY);
    expect(await opened(place, relative(".", place.path))).toBe("pinned deny");
    writeFileSync(place.path, ALLOW);
    expect(await opened(place, `${place.workspace}//./sallyport.toml`)).toBe("changed deny");
    rmSync(place.path);
    expect(await opened(place, place.path)).toBe("changed deny");
  });

  test.each([
    ["missing", () => {}, "there is no such file"],
    ["a folder", (path) => mkdirSync(path), "not a regular file"],
    ["a FIFO", (path) => execFileSync("mkfifo", [path]), "not a regular file"],
    ["a link to itself", (path) => symlinkSync(path, path), "ELOOP"],
    [
      "huge",
      (path) => {
        writeFileSync(path, "");
        truncateSync(path, 2 ** 33);
      },
      "the limit is 4194304",
    ],
    ["broken", (path) => writeFileSync(path, "default = 1"), "sallyport.toml:1: default: expected"],
  ])("that is %s pins nothing", async (_what, make, cause) => {
    const place = scratch();
    make(place.path);
    const error = { code: "invalid-policy", message: expect.stringContaining(cause) };
    await expect(opened(place, place.path)).rejects.toMatchObject(error);
    await expect(trustPolicy(place)).rejects.toMatchObject(error);
    expect(readdirSync(place.state)).toEqual([]);
  });

  test.each(["", "a\0b"])("cannot be %j", async (path) => {
    await expect(opened(scratch(), path)).rejects.toThrow("expected a file's path");
  });

  test("keeps its pin when trusting a broken edit fails", async () => {
    const place = scratch();
    writeFileSync(place.path, DENY);
    await opened(place, place.path);
    writeFileSync(place.path, "default =");
    await expect(trustPolicy(place)).rejects.toMatchObject({ code: "invalid-policy" });
    expect(await opened(place, place.path)).toBe("changed deny");
  });

  test("is not used when its pin cannot be written", async () => {
    const place = scratch();
    writeFileSync(place.path, DENY);
    symlinkSync("nowhere/at/all", join(place.state, "policies"));
    await expect(opened(place, place.path)).rejects.toMatchObject({ code: "state-unusable" });
  });
});

describe("a file found in the workspace", () => {
  test("needs trust, and then binds even when it has vanished", async () => {
    const place = scratch();
    writeFileSync(place.path, 'default = "ask"');
    expect(await opened(place)).toBe("untrusted deny");
    expect(readdirSync(place.state)).toEqual([]);
    expect(await trustPolicy(place)).toEqual({
      path: place.path,
      digest: readPin(place.state, place.path).digest,
    });
    expect(await opened(place)).toBe("pinned ask");
    rmSync(place.path);
    expect(await opened(place)).toBe("changed ask");
  });

  test("gains no trust by linking to a pinned file, nor the built-in policy by dangling", async () => {
    const place = scratch();
    const other = join(place.root, "other.toml");
    symlinkSync(other, place.path);
    expect(await opened(place)).toBe("untrusted deny");
    writeFileSync(other, ALLOW);
    expect(await opened(place, other)).toBe("pinned allow");
    expect(await opened(place)).toBe("untrusted deny");
  });
});

describe("symlinks", () => {
  function linked() {
    const place = scratch();
    const [link, loose] = [join(place.root, "link.toml"), join(place.root, "loose.toml")];
    writeFileSync(place.path, DENY);
    writeFileSync(loose, ALLOW);
    symlinkSync("workspace/sallyport.toml", link);
    return { ...place, link, loose };
  }

  test("swapping one changes the policy, even towards a pinned file", async () => {
    const place = linked();
    await opened(place, place.link);
    relink(place.link, place.loose);
    expect(await opened(place, place.link)).toBe("changed deny");
    expect(readPin(place.state, place.loose)).toBeNull();
    await opened(place, place.loose);
    expect(await opened(place, place.link)).toBe("changed deny");
    await trustPolicy({ path: place.link, state: place.state });
    expect(await opened(place, place.link)).toBe("pinned allow");
    expect(await opened(place, place.path)).toBe("pinned deny");
  });

  test.each([
    ["link", "path"],
    ["path", "link"],
  ])("a pin by %s binds the %s, and so does trust", async (first, second) => {
    const place = linked();
    await opened(place, place[first]);
    writeFileSync(place.path, ALLOW);
    expect(await opened(place, place[second])).toBe("changed deny");
    await trustPolicy({ path: place[first], state: place.state });
    expect(await opened(place, place[second])).toBe("pinned allow");
  });

  test("a new spelling of a pinned file is remembered", async () => {
    const place = linked();
    await opened(place, place.path);
    await opened(place, place.link);
    relink(place.link, place.loose);
    expect(await opened(place, place.link)).toBe("changed deny");
  });

  test("a pinned path binds when it is neither the named path nor the real one", async () => {
    const place = linked();
    await opened(place, place.path);
    relink(place.path, place.loose);
    expect(await opened(place, place.link)).toBe("changed deny");
  });

  test("a folder swapped for a link is no first use", async () => {
    const place = linked();
    await opened(place, place.path);
    renameSync(place.workspace, join(place.root, "moved"));
    symlinkSync("moved", place.workspace);
    writeFileSync(place.path, ALLOW);
    expect(await opened(place, place.link)).toBe("changed deny");
  });

  test("a .. after a link is resolved as the kernel does", async () => {
    const place = linked();
    mkdirSync(join(place.workspace, "deep"));
    symlinkSync("workspace/deep", join(place.root, "hop"));
    relink(place.link, "hop/../sallyport.toml");
    await opened(place, place.link);
    expect(readPin(place.state, place.link).path).toBe(place.path);
    expect(readPin(place.state, join(place.root, "sallyport.toml"))).toBeNull();
  });
});

test("of two first uses that both found no pin, the first to write wins", async () => {
  const { state, path } = scratch();
  const pin = (text) => ({ path, digest: "0".repeat(64), sourceSha256: "0".repeat(64), text });
  claimPin(state, pin(DENY));
  claimPin(state, pin(ALLOW));
  expect(readPin(state, path)).toEqual({ ...pin(DENY), ruleLines: [] });
});
