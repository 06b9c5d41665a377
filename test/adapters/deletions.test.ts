import { expect, test } from "vitest";
import { deletionsIn } from "../../src/adapters/core/deletions.js";

const NONE = { added: [], modified: [], deleted: [] };

test.each([
  [{ added: ["a"], modified: ["b"] }, []],
  [
    { deleted: [".git/objects/ab/cd", ".git/refs/heads/main", ".git/worktrees/w/HEAD", ".git/ORIG_HEAD"] },
    [],
  ],
  [{ deleted: ["a", "sub/.git/HEAD", "sub/.git/index"] }, ["Deleted: the git repository sub/.git/, a."]],
  [{ deleted: ["a\n\u001b[2J"], added: [".git/index"] }, ["Deleted: a\\n\\u{1b}[2J."]],
  [{ deleted: ["a"], added: ["b"] }, ["Deleted or moved: a."]],
  [{ deleted: ["a"], overlapping: ["id"] }, ["Deleted, perhaps by another command that ran meanwhile: a."]],
])("of %j, the model is told %j", (changes, told) => {
  expect(deletionsIn({ ...NONE, ...changes })).toEqual(told);
});
