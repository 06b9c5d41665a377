import { chmodSync, statSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import koffi from "koffi";
import { expect, test } from "vitest";
import { pinPolicy, trustPolicy } from "../../src/operator/pin.js";
import { exposureOf } from "../../src/store/exposure.js";
import { PolicyInForce } from "../../src/store/policy-in-force.js";
import { groupAdmitsOthers, isPrivateGroup } from "../../src/store/private-group.js";
import { DENY, scratch } from "../operator/scratch.js";

function written() {
  const place = scratch();
  writeFileSync(place.path, DENY, { mode: 0o644 });
  return place;
}

test("a file that anyone can write is refused at first use, at trust and by a running gate", async () => {
  const place = written();
  const cause = `${place.path} is writable by everyone`;
  chmodSync(place.path, 0o646);
  await expect(pinPolicy({ ...place, policy: place.path })).rejects.toThrow(cause);
  await expect(trustPolicy(place)).rejects.toThrow(cause);

  chmodSync(place.path, 0o644);
  const inForce = new PolicyInForce(await pinPolicy({ ...place, policy: place.path }), place.state);
  // Past the clock's tick, so that the answer is cached.
  await sleep(80);
  expect(inForce.current().standing).toBe("pinned");
  chmodSync(place.path, 0o646);
  expect(inForce.current()).toMatchObject({ standing: "changed", exposure: expect.stringContaining(cause) });
  chmodSync(place.path, 0o644);
  expect(inForce.current().standing).toBe("pinned");
});

// Only root can give a file away, so the owner is changed in what was measured.
test.each([
  [{ uid: 54322 }, "belongs to UID 54322"],
  [{ gid: 54322, mode: 0o100664 }, "writable by group 54322"],
])("a file with %j is exposed", (change, cause) => {
  const { path } = written();
  expect(exposureOf(path, Object.assign(statSync(path), change))).toContain(cause);
});

test("a private group may write, but not through an ACL that names someone else", () => {
  const { path } = written();
  expect(groupAdmitsOthers(path, 54322, 54322)).toBe(false);
  // Version 2, then tag, permissions and id for the owner, UID 54323, the group, the mask and others.
  const acl = Buffer.from(
    "0200000001000600ffffffff0200060033d4000004000400ffffffff10000600ffffffff20000400ffffffff",
    "hex",
  );
  const set = koffi.load("libc.so.6").func("int setxattr(const char *, const char *, void *, size_t, int)");
  expect(set(path, "system.posix_acl_access", acl, acl.length, 0)).toBe(0);
  expect(groupAdmitsOthers(path, 54322, 54322)).toBe(true);
});

test.each([
  ["me:x:7:9", "me:x:9:", true],
  ["me:x:7:9", "me:x:9:me", true],
  ["me:x:7:9", "me:x:9:me,peer", false],
  ["me:x:7:9\npeer:x:8:9", "me:x:9:", false],
  ["me:x:7:9", "staff:x:9:", false],
  ["", "", false],
])("with accounts %j and groups %j, private is %s", (users, groups, isPrivate) => {
  expect(isPrivateGroup(7, 9, users, groups)).toBe(isPrivate);
});
