import { constants } from "node:os";
import { getSystemErrorName } from "node:util";
import { expect, test } from "vitest";
import { codeOf } from "../../src/errno.js";
import { systemError } from "../../src/spawn/linux/libc.js";
import { stateFailure } from "../../src/store/folder.js";

test("every failed system call has its error's name", () => {
  for (const errno of Object.values(constants.errno))
    expect(constants.errno[codeOf(systemError("call", errno))]).toBe(errno);
});

// A mock: no quota can be set here. Node's two kinds of fs error word a nameless errno differently.
test.each(["UNKNOWN", getSystemErrorName(-constants.errno.EDQUOT)])("a quota is a full disk (%s)", (code) => {
  const cause = Object.assign(new Error("write"), { code, errno: -constants.errno.EDQUOT });
  expect(stateFailure("writing", cause).code).toBe("state-full");
});
