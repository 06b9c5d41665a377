import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { pinPolicy, trustPolicy } from "../../src/operator/pin.js";
import { parsePolicyObject } from "../../src/policy/parse.js";
import { pinFile, readPin, readRevision, revisionFile } from "../../src/store/pins.js";
import { ALLOW, DENY, scratch } from "../operator/scratch.js";

const failure = (code) => expect.objectContaining({ code });
const edit = (file, from, to) => writeFileSync(file, readFileSync(file, "utf8").replace(from, to));

async function trusted() {
  const place = scratch();
  writeFileSync(place.path, DENY);
  return { ...place, ...(await trustPolicy(place)) };
}

test("a pin holds the source text, and earlier revisions stay", async () => {
  const { state, path, digest } = await trusted();
  expect(readPin(state, path)).toEqual({
    ruleLines: [],
    path,
    digest,
    text: DENY,
    sourceSha256: expect.any(String),
  });
  writeFileSync(path, ALLOW);
  await trustPolicy({ path, state });
  expect(readPin(state, path).text).toBe(ALLOW);
  expect(readRevision(state, digest)).toEqual(parsePolicyObject({ default: "deny" }));
  expect(Object.isFrozen(readRevision(state, digest).sandbox.write)).toBe(true);
});

test.each([
  ["altered", (file) => edit(file, '"deny"', '"allow"')],
  ["cut short", (file) => edit(file, /.{9}\n/, "")],
  ["missing", (file) => rmSync(file)],
])("a revision that is %s is corrupt until trusted again", async (_how, damage) => {
  const { state, path, digest } = await trusted();
  damage(revisionFile(state, digest));
  expect(() => readRevision(state, digest)).toThrow(failure("state-corrupt"));
  await trustPolicy({ path, state });
  expect(readRevision(state, digest).default).toBe("deny");
});

test.each([
  "",
  "null",
  '{"format":1}',
  '{"format":1,"path":"PATH","aliasOf":"PATH"}',
  '{"format":1,"path":"PATH","aliasOf":"/none"}',
])("a pin reading %j is corrupt, and no first use", async (text) => {
  const { state, path, workspace } = await trusted();
  writeFileSync(pinFile(state, path), text.replaceAll("PATH", path));
  const open = () => pinPolicy({ policy: path, workspace, state }).then(() => readPin(state, path));
  await expect(open()).rejects.toEqual(failure("state-corrupt"));
  await trustPolicy({ path, state });
  expect((await open()).text).toBe(DENY);
});

test.each(["pin", "revision"])("a %s of a newer format is neither read nor overwritten", async (kind) => {
  const { state, path, digest } = await trusted();
  const file = kind === "pin" ? pinFile(state, path) : revisionFile(state, digest);
  edit(file, '"format":1', '"format":2');
  expect(() => readRevision(state, readPin(state, path).digest)).toThrow(failure("state-newer"));
  await expect(trustPolicy({ path, state })).rejects.toEqual(failure("state-newer"));
  expect(readFileSync(file, "utf8")).toContain('"format":2');
});

test("a digest is never taken as a path", () => {
  expect(() => readRevision(scratch().state, "../x")).toThrow("not a SHA-256");
});
