import { lstatSync, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { TrackedFiles } from "../../src/view/tracked-files.js";
import { scratch } from "../support/index.js";

vi.mock("node:fs", async (original) => {
  const fs = await original();
  return { ...fs, lstatSync: vi.fn(fs.lstatSync), openSync: vi.fn(fs.openSync) };
});
afterEach(() => {
  vi.resetAllMocks();
  vi.useRealTimers();
});

/** A file that was last changed `ageMs` ago, by a mocked clock. */
function fileAged(ageMs: number) {
  const path = join(scratch().workspace, "file");
  writeFileSync(path, "one");
  vi.setSystemTime(lstatSync(path).ctimeMs + ageMs);
  return { path, files: new TrackedFiles() };
}

test("an old file is not read again until it changes", () => {
  const { path, files } = fileAged(60_000);
  expect(files.text(path)).toBe("one");
  vi.clearAllMocks();
  expect(files.areUnchanged()).toBe(true);
  expect(openSync).not.toHaveBeenCalled();
  writeFileSync(path, "three");
  expect(files.areUnchanged()).toBe(false);
});

test("a second edit within two seconds is seen, though the times stay (mocked times)", () => {
  const { path, files } = fileAged(1999);
  const [big, plain] = [lstatSync(path, { bigint: true }), lstatSync(path)];
  lstatSync.mockImplementation((_path, options) => (options?.bigint ? big : plain));
  expect([files.text(path), files.areUnchanged()]).toEqual(["one", true]);
  writeFileSync(path, "two");
  expect(files.areUnchanged()).toBe(false);
});

test("a read that fails once is not remembered (mocked EMFILE)", () => {
  const { path, files } = fileAged(60_000);
  openSync.mockImplementationOnce(() => {
    throw new Error("EMFILE");
  });
  expect([files.text(path), files.areUnchanged()]).toEqual(["", false]);
});
