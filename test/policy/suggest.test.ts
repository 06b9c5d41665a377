import { expect, test } from "vitest";
import { parsePolicyObject } from "../../src/policy/parse.js";
import { ruleText, suggestRules } from "../../src/policy/suggest.js";
import { allow, ask, deny, judge } from "./subject.js";

const suggestionFor = (request) => suggestRules(judge({ rule: [allow("ls")] }, request), "sandbox");

test("a rule is suggested for each part that lacks one", () => {
  const rules = [["id"], ["/bin/a"]].map((words) => ruleText(words, "sandbox"));
  expect(suggestionFor("ls; id; /bin/a")).toBe(rules.join("\n"));
  expect(suggestionFor(["a", "b".repeat(4096), "ü"])).toContain('"ü"');
});

test.each([
  ["ls"],
  ["rm *.o"],
  ['rm -r "$a"'],
  ["rm '*.o'"],
  ["id; a/b"],
  [["a", "b".repeat(4097)]],
  [["a", "\ud800"]],
])("none is suggested in case %#", (request) => expect(suggestionFor(request)).toBeNull());

test.each([
  [deny("git push", { match: ["git $a"] })],
  [ask("git push", { match: ["git $a"] })],
  [allow("ls", { match: ["ls; id"] })],
])("an example that %j alone does not decide is no match", (rule) => {
  expect(() => parsePolicyObject({ rule: [rule] })).toThrow("does not match");
});

test("an ask decides a script of which it names one command", () => {
  const rule = [ask("ls", { match: ["ls; id"], not_match: ["id"] })];
  expect(parsePolicyObject({ rule }).rules).toHaveLength(1);
});
