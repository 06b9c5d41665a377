import { chmodSync, chownSync, mkdirSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { defaultStateFolder, openStateFolder } from "../../src/store/folder.js";
import { scratch } from "../operator/scratch.js";

const modeOf = (path) => statSync(path).mode & 0o777;
const unusable = (text) =>
  expect.objectContaining({ code: "state-unusable", message: expect.stringContaining(text) });

afterEach(() => vi.unstubAllEnvs());

test.each([
  ["/state", "/state/sallyport"],
  ["relative", "/home/a/.local/state/sallyport"],
  ["", "/home/a/.local/state/sallyport"],
  [undefined, "/home/a/.local/state/sallyport"],
])("XDG_STATE_HOME=%s", (value, folder) => {
  vi.stubEnv("HOME", "/home/a");
  vi.stubEnv("XDG_STATE_HOME", value);
  expect(defaultStateFolder()).toBe(folder);
});

test("a relative HOME does not put the state in the current folder", () => {
  vi.stubEnv("HOME", ".");
  vi.stubEnv("XDG_STATE_HOME", "");
  expect(defaultStateFolder).toThrow(unusable("Set XDG_STATE_HOME"));
});

test("a new folder is private, and its real path comes back", () => {
  const { root, workspace } = scratch();
  symlinkSync(workspace, join(root, "link"));
  expect(openStateFolder(join(root, "link/a/b"))).toBe(join(workspace, "a/b"));
  expect(modeOf(join(workspace, "a/b"))).toBe(0o700);
});

test.each([0o755, 0o777, 0o500])("an empty folder of mode %d becomes 0700", (mode) => {
  const { state } = scratch();
  chmodSync(state, mode);
  expect(modeOf(openStateFolder(state))).toBe(0o700);
});

test("a used folder that others can enter is refused and left as it is", () => {
  const { root } = scratch();
  const folder = join(root, "it's");
  mkdirSync(join(folder, "used"), { recursive: true });
  chmodSync(folder, 0o750);
  expect(() => openStateFolder(folder)).toThrow(unusable(`Run: chmod 700 '${root}/it'\\''s'`));
  expect(modeOf(folder)).toBe(0o750);
  chmodSync(folder, 0o700);
  expect(openStateFolder(folder)).toBe(folder);
});

test("what is no directory is refused", () => {
  const { path } = scratch();
  writeFileSync(path, "");
  expect(() => openStateFolder(path)).toThrow(unusable("is not a directory"));
  expect(() => openStateFolder(join(path, "below"))).toThrow(unusable("ENOTDIR"));
  expect(() => openStateFolder("")).toThrow(unusable("Cannot open"));
});

test("another user's folder is refused", () => {
  // Only root can give a folder away. For anyone else, the root folder is another user's.
  const folder = process.geteuid() === 0 ? scratch().state : "/";
  if (folder !== "/") chownSync(folder, 54321, 54321);
  expect(() => openStateFolder(folder)).toThrow(unusable(`belongs to UID ${statSync(folder).uid}`));
});
