import { expect, test } from "vitest";
import { parsePolicyObject } from "../../src/policy/parse.js";
import { evaluateOnWindows } from "../../src/policy/windows.js";
import { allow, ask, at, deny, subjectFor } from "./subject.js";

const HOST = { target: "host" };
const SHELLS = ["cmd", "PowerShell", "pwsh.exe", "term"].map((name) => allow(name, HOST));
const programs = new Map([
  ["GIT", at("C:\\Git\\git.exe")],
  ["C:\\Git\\Git.EXE", at("C:\\Git\\Git.EXE")],
  ["term", at("C:\\term.exe", "C:\\Windows\\System32\\CMD.EXE")],
]);
const verdictOn = (rule, request) =>
  evaluateOnWindows(parsePolicyObject({ rule }), subjectFor(request, { ...HOST, programs }));

test.each([
  [[allow("git log", HOST)], ["GIT", "log"], "allow"],
  [[allow("git log", HOST)], ["GIT", "LOG"], "deny"],
  [[allow("Git.exe", HOST)], ["C:\\Git\\Git.EXE"], "allow"],
  [[allow("git", HOST)], ["git.exe.js"], "deny"],
  [[allow("git.js", HOST)], ["git.exe.js"], "deny"],
  [[allow("git", HOST), deny("rm")], ["git"], "allow"],
  [[allow("git", HOST)], "git", "allow"],
  [SHELLS, ["cmd"], "allow"],
  [[...SHELLS, ask("rm")], ["cmd"], "allow"],
  [[...SHELLS, deny("rm", { owners: ["ci"] })], ["cmd"], "allow"],
  ...["cmd", "powershell", "PWSH", "term"].map((name) => [[...SHELLS, deny("rm")], [name], "ask"]),
  [[...SHELLS, deny("cmd")], ["cmd"], "deny"],
])("on Windows, case %#", (rule, request, decision) => {
  expect(verdictOn(rule, request).decision).toBe(decision);
});

test("text for another shell is a part of its own, which no allow covers", () => {
  expect(verdictOn([...SHELLS, deny("rm")], ["cmd"])).toMatchObject({
    isBeyondAllow: true,
    parts: [{ decision: "allow" }, { text: "", words: [], decision: "ask", rule: null }],
  });
});
