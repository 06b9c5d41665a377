import { expect, test } from "vitest";
import { breakAway } from "../../../src/spawn/windows/break-away.js";
import { environmentBlockOf } from "../../../src/spawn/windows/command-line.js";

const [SELF, CHILD] = [-1, 44];
const [APART, BREAKAWAY] = [0x0808_0608, 0x0100_0000];
const CREATION = {
  application: "C:\\node.exe",
  commandLine: "node hunter2",
  cwd: "C:\\",
  environment: { A: "é" },
  streams: [4, 8, 12],
  job: null,
};

/** Injected bindings, for failures that a real job object cannot be made to give. `null`: the query fails. */
function attempt(errors, inJob) {
  const calls = [];
  let lastError = 0;
  const real = {
    GetLastError: () => lastError,
    GetCurrentProcess: () => SELF,
    CreateProcessW: (
      application,
      line,
      _process,
      _thread,
      _inherit,
      flags,
      block,
      cwd,
      startup,
      information,
    ) => {
      calls.push({
        flags,
        rest: [
          application,
          line.toString("utf16le"),
          block.toString("utf16le"),
          cwd,
          startup.toString("hex", 80, 104),
        ],
      });
      line.fill(0);
      information.writeBigInt64LE(BigInt(CHILD));
      lastError = errors[calls.length - 1] ?? 0;
      return Number(lastError === 0);
    },
    IsProcessInJob: (process, _job, answer) => {
      expect(answer.byteLength).toBe(4);
      [answer[0], lastError] = [Number(inJob[process]), 6];
      return Number(inJob[process] !== null);
    },
  };
  const api = new Proxy(real, { get: (target, name) => target[name] ?? (() => 1) });
  try {
    return { calls, outcome: breakAway(api, CREATION) };
  } catch (error) {
    return { calls, outcome: error.message };
  }
}

test.each([
  ["no error", [], { [CHILD]: false }, 1, "detached"],
  ["error 5 in a job", [5], { [SELF]: true, [CHILD]: true }, 2, "retained"],
  [
    "error 5 outside a job",
    [5],
    { [SELF]: false },
    1,
    "CreateProcessW failed with error 5 (access is denied)",
  ],
  ["error 5 and a failing query", [5], { [SELF]: null }, 1, "IsProcessInJob failed with error 6"],
  ["another error in a job", [2], { [SELF]: true }, 1, "CreateProcessW failed with error 2 (no such file)"],
  ["a second failure", [5, 5], { [SELF]: true }, 2, "CreateProcessW failed with error 5 (access is denied)"],
  ["a launch, and then a failing query", [], { [CHILD]: null }, 1, "retained"],
])("%s", (_name, errors, inJob, tries, outcome) => {
  const { calls, ...result } = attempt(errors, inJob);
  expect(result).toEqual({ outcome });
  expect(calls.map(({ flags }) => flags)).toEqual([APART | BREAKAWAY, APART].slice(0, tries));
  expect(calls.at(-1).rest).toEqual(calls[0].rest);
});

test("an environment block is sorted without regard to case, and ends twice", () => {
  const block = (environment) => environmentBlockOf(environment).toString("utf16le");
  expect(block({ b: "1", Path: "x", _Z: "", A1: "2", A: "3", PATH: "y" })).toBe(
    "A=3\0A1=2\0b=1\0PATH=y\0_Z=\0\0",
  );
  expect(block({})).toBe("\0\0");
});
