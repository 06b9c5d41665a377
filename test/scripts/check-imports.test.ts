import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";

function check(files: Record<string, string>) {
  const root = mkdtempSync(join(tmpdir(), "sallyport-imports-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [file, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), text);
  }
  const { status, stderr } = spawnSync(process.execPath, ["scripts/check-imports.js", root], {
    encoding: "utf8",
  });
  return { status, faults: stderr.split("\n").filter(Boolean) };
}

test("imports that follow the layers pass", () => {
  const files = {
    "errors.ts": 'import "./freeze.js";',
    "index.ts": 'import "./operator/pin.js"; import "./gate/gate.js";',
    "cli/main.ts": 'await import("../index.js"); import "../operator/pin.js";',
    "machine/chart.ts":
      'import "xstate"; import "node:crypto"; import "../policy/a.js"; import "../errors.js";',
    "spawn/container/a.ts": 'import "node:child_process";',
    "spawn/linux/a.ts": 'import "node:fs"; import "../../machine/chart.js"; // import "../../store/a.js"',
  };
  expect(check(files)).toEqual({ status: 0, faults: [] });
});

test("every way of importing against the layers is named", () => {
  const cases = [
    ["cli/a.ts", 'import "child_process";', "only a backend starts processes, never child_process"],
    [
      "cli/b.ts",
      'createRequire(u)("node:child_process");',
      "only a backend starts processes, never child_process",
    ],
    ["errors.ts", 'import "./gate/a.js";', "shared may not import gate"],
    ["gate/a.ts", 'import { pin } from "../operator/pin.js";', "gate may not import operator"],
    ["gate/b.ts", 'await import("../operator/pin.js");', "gate may not import operator"],
    ["gate/c.ts", 'export * from "../index.js";', "gate may not import index"],
    ["gate/d.ts", "await import(name);", "a computed import cannot be checked"],
    ["gate/e.ts", 'import "sallyport";', "sallyport must be a relative import"],
    ["index.ts", 'import "./cli/a.js";', "index may not import cli"],
    ["machine/a.ts", 'import "node:fs/promises";', "machine does no I/O, but node:fs/promises does"],
    ["machine/b.ts", 'import "../read.js";', "machine does no I/O, but ../read.js does"],
    ["machine/c.ts", 'process.getBuiltinModule("fs");', "machine does no I/O, but fs does"],
    ["operator/a.ts", 'import a = require("../gate/a.js");', "operator may not import gate"],
    ["policy/a.ts", 'import type { A } from "../machine/a.js";', "policy may not import machine"],
    ["policy/b.ts", 'import "koffi";', "policy does no I/O, but koffi does"],
    ["spawn/a.ts", 'type A = import("../store/a.js").A;', "spawn may not import store"],
    ["store/deep/a.ts", 'export { a } from "./../../spawn/a.js";', "store may not import spawn"],
    ["stray/a.ts", "", "stray is not a layer in scripts/check-imports.js"],
  ];
  const files = { "read.ts": 'import "node:fs";', ...Object.fromEntries(cases) };
  expect(check(files)).toEqual({ status: 1, faults: cases.map(([file, , fault]) => `${file}: ${fault}`) });
});
