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

const ADMISSION = '"../machine/admission.js"';
const ONLY_CHART = "only machine/chart.ts may import mintAdmission";
const ONLY_REGISTRY = "only spawn/registry.ts and runtime/undo.ts and testing/ may import redeemAdmission";

function expectFaults(cases: string[][]): void {
  const faults = cases.flatMap(([file, , ...said]) => said.map((fault) => `${file}: ${fault}`));
  expect(check(Object.fromEntries(cases))).toEqual({ status: 1, faults });
}

test("the chart mints admissions, the registry and the testing kit redeem them, and anyone names the type", () => {
  const files = {
    "gate/a.ts": `import type { Admission } from ${ADMISSION}; export type * from ${ADMISSION};`,
    "gate/b.ts": `import { type Admission, type mintAdmission } from ${ADMISSION};`,
    "gate/c.ts": `type A = import(${ADMISSION}).Admission;`,
    "machine/chart.ts":
      'import { mintAdmission } from "./admission.js"; export const a = () => mintAdmission();',
    "spawn/registry.ts": `import { type Admission, redeemAdmission } from ${ADMISSION};`,
    "testing/machine/play.ts": 'import { redeemAdmission } from "../../machine/admission.js";',
  };
  expect(check(files)).toEqual({ status: 0, faults: [] });
});

test("no other file reaches them, by any way of importing", () => {
  expectFaults([
    ["gate/a.ts", `import { mintAdmission } from ${ADMISSION};`, ONLY_CHART],
    ["gate/b.ts", `import { "mintAdmission" as other } from ${ADMISSION};`, ONLY_CHART],
    ["gate/c.ts", `import * as all from ${ADMISSION};`, ONLY_CHART, ONLY_REGISTRY],
    ["gate/d.ts", `export { mintAdmission as other } from ${ADMISSION};`, ONLY_CHART],
    ["gate/e.ts", `export * from ${ADMISSION};`, ONLY_CHART, ONLY_REGISTRY],
    ["gate/f.ts", `export * as all from ${ADMISSION};`, ONLY_CHART, ONLY_REGISTRY],
    ["gate/g.ts", `await import(${ADMISSION});`, ONLY_CHART, ONLY_REGISTRY],
    ["gate/h.ts", `createRequire(u)(${ADMISSION});`, ONLY_CHART, ONLY_REGISTRY],
    ["gate/i.ts", `import all = require(${ADMISSION});`, ONLY_CHART, ONLY_REGISTRY],
    ["gate/j.ts", `import { redeemAdmission } from ${ADMISSION};`, ONLY_REGISTRY],
    ["machine/chart.ts", 'import * as all from "./admission.js";', ONLY_REGISTRY],
    ["machine/drive.ts", 'import { mintAdmission } from "./admission.js";', ONLY_CHART],
    ["spawn/host/backend.ts", 'import { redeemAdmission } from "../../machine/admission.js";', ONLY_REGISTRY],
    ["spawn/registry.ts", `import { mintAdmission } from ${ADMISSION};`, ONLY_CHART],
    ["testing/a.ts", `await import(${ADMISSION});`, ONLY_CHART],
  ]);
});

test("a file that may import one of them may not export it again", () => {
  const redeem = `import { redeemAdmission as redeem } from ${ADMISSION};`;
  const fault = "redeemAdmission may not be exported again";
  expectFaults([
    [
      "machine/chart.ts",
      'export { mintAdmission } from "./admission.js";',
      "mintAdmission may not be exported again",
    ],
    ["spawn/registry.ts", `${redeem} export { redeem };`, fault],
    ["testing/a.ts", `${redeem} export default redeem;`, fault],
    ["testing/b.ts", `${redeem} export const other = redeem;`, fault],
  ]);
});

test.each([
  ['import { a } from "./a.js";', true],
  ['import "./a.js";', true],
  ['import { type A } from "./a.js";', true],
  ['export * from "./a.js";', true],
  ['const later = () => import("./a.js");', true],
  ['import type { A } from "./a.js";', false],
  ['export type { A } from "./a.js";', false],
  ['type A = import("./a.js").A;', false],
])("whether %s closes a cycle: %s", (text, isCycle) => {
  const files = {
    "gate/a.ts": 'import "./b.js"; import "./leaf.js";',
    "gate/b.ts": 'import "./c.js";',
    "gate/c.ts": text,
    "gate/leaf.ts": "",
    "gate/user.ts": 'import "./a.js";',
  };
  const faults = isCycle ? ["an import cycle joins gate/a.ts, gate/b.ts, gate/c.ts"] : [];
  expect(check(files)).toEqual({ status: faults.length, faults });
});

test("the shell's reader may be a cycle, of exactly its own files", () => {
  const ring = (names: string[]) =>
    Object.fromEntries(
      names.map((name, at) => [`policy/shell/${name}.ts`, `import "./${names.at(at - 1)}.js";`]),
    );
  const reader = ["builtins", "command", "script", "shells"];
  expect(check(ring(reader))).toEqual({ status: 0, faults: [] });
  for (const names of [[...reader, "other"], reader.slice(1), ["one", "other"], ["itself"]])
    expect(check(ring(names))).toEqual({ status: 1, faults: [expect.stringContaining("an import cycle")] });
});

test("only spawn and broker import from a backend's folder", () => {
  const backends = ["broker", "bubblewrap", "container", "host", "landlock", "windows"];
  const fault = (name: string) =>
    `only spawn and broker may import spawn/${name}/a.ts, which is part of one backend`;
  expectFaults([
    ["broker/a.ts", 'import "../spawn/bubblewrap/a.js";'],
    ["cli/a.ts", 'await import("../spawn/windows/a.js");', fault("windows")],
    ["doctor/a.ts", 'import type { A } from "../spawn/container/a.js";', fault("container")],
    ["gate/a.ts", 'import "../spawn/registry.js"; import "../spawn/network/a.js";'],
    ...backends.map((name) => [`runtime/${name}.ts`, `import "../spawn/${name}/a.js";`, fault(name)]),
    ["spawn/registry.ts", 'import "./landlock/a.js";'],
  ]);
});

test("only the store takes the write lock", () => {
  const fault = "only the store takes the write lock, in a named transaction";
  expectFaults([
    ["audit/a.ts", 'database?.["locked"]("FULL", work);', fault],
    ["gate/a.ts", 'await store.database.locked("FULL", work);', fault],
    ["gate/b.ts", "// database.locked(work)\nif (door.locked) locked();"],
    ["runtime/a.ts", 'database\n  .locked<number>("NORMAL", work);', fault],
    ["store/deep/a.ts", 'database.locked("FULL", work);'],
  ]);
});

test("the store may use the bindings to Linux, which may use nothing else of spawn", () => {
  expectFaults([
    ["spawn/linux/a.ts", 'import "../koffi.js";'],
    ["spawn/linux/b.ts", 'import "../registry.js";', "linux may not import spawn"],
    ["store/a.ts", 'import "../spawn/linux/a.js";'],
  ]);
});
