import { expect, test } from "vitest";
import { obstacleOnWindows } from "../../src/machine/qualify-windows.js";
import { parsePolicyObject } from "../../src/policy/parse.js";
import { evaluateOnWindows, foldName, judgedInvocation } from "../../src/policy/windows.js";

const at = (path, realPath = path) => ({ path, realPath, writable: false });
const rule = (decision, ...command) => ({ decision, target: "host", command });
const GIT = at("C:\\Git\\git.exe");

function decide(rules, argv, programs = {}) {
  const subject = { invocation: { argv }, target: "host", owner: null, envNames: [] };
  const policy = parsePolicyObject({ host: { unconfined: true }, rule: rules });
  return evaluateOnWindows(policy, { ...subject, programs: new Map(Object.entries(programs)) }).decision;
}

test("a name loses its case and one runnable extension", () => {
  const names = ["GIT.Exe", "a.CMD", "a.bat", "a.com", "a.ps1", "a.exe.cmd", "C:\\A.exe\\B.EXE"];
  expect(names.map(foldName)).toEqual(["git", "a", "a", "a", "a.ps1", "a.exe", "c:/a.exe/b"]);
});

test.each(["git", "GIT", "Git.EXE", "c:\\git\\GIT.exe", "C:/Git/git"])("rules meet %s", (name) => {
  const rules = [rule("allow", "Git.exe"), rule("deny", "GIT", "push")];
  const on = (...args) => decide(rules, [name, ...args], { git: GIT, [name]: GIT });
  expect([on("status"), on("push"), on("--no-pager", "push"), on("PUSH")]).toEqual([
    "allow",
    "deny",
    "deny",
    "allow",
  ]);
});

test("an allow covers no namesake, and a deny sees through a short name or a wrapper", () => {
  const other = "C:\\Other\\git.exe";
  expect(decide([rule("allow", "git")], [other], { git: GIT, [other]: at(other) })).not.toBe("allow");
  const short = { "GITLON~1": at("C:\\Git\\GITLON~1.exe", GIT.path) };
  expect(decide([rule("allow", "gitlon~1"), rule("deny", "git")], ["GITLON~1"], short)).toBe("deny");
  const rules = [rule("allow", "git"), rule("deny", "git", "push")];
  expect(decide(rules, ["ENV.EXE", "GIT.EXE", "push"], { "GIT.EXE": GIT, git: GIT })).not.toBe("allow");
});

test.each([[["CMD.EXE", "/c"]], [["pwsh", "-c"]], [["env", "cmd", "/c"]], [["nice", "powershell"]]])(
  "%j asks only where a stricter rule could hide in its text",
  (start) => {
    const allowed = ["cmd", "pwsh", "powershell", "env", "nice"].map((name) => rule("allow", name));
    const argv = [...start, "d^el x"];
    expect([decide(allowed, argv), decide([...allowed, rule("deny", "del")], argv)]).toEqual([
      "allow",
      "ask",
    ]);
  },
);

test("the folded invocation is made once, so that its bounded parse is the one that is judged", () => {
  const invocation = { argv: ["BASH.EXE", "-c", "A"] };
  const folded = judgedInvocation({ invocation, windows: true });
  expect(folded).toEqual({ argv: ["bash", "-c", "A"] });
  expect(judgedInvocation({ invocation, windows: true })).toBe(folded);
  expect(judgedInvocation({ invocation })).toBe(invocation);
});

test.each([
  ["C:\\a.cmd", ["a & b", "^|<>()", ""], "C:\\w", null],
  ["C:\\a.exe", ['"%!\n'], "\\\\host\\share", null],
  ...['"', "%", "!", "\r", "\n"].map((mark) => ["C:\\a.BAT", ["x", `a${mark}`], "C:\\w", /cannot safely/]),
  ["C:\\100%\\a.cmd", [], "C:\\w", /cannot safely/],
  ["C:\\a.cmd", [], "\\\\host\\share", /network share/],
])("%s with %j in %s", (path, args, cwd, cause) => {
  const request = { windows: true, invocation: { argv: ["a", ...args] } };
  const obstacle = obstacleOnWindows(request, { executable: { found: at(path) }, cwd: { found: cwd } });
  expect(obstacle?.cause ?? null).toEqual(cause && expect.stringMatching(cause));
});
