import { expect, test } from "vitest";
import { Toolbox } from "../../src/adapters/core/toolbox.js";
import { abridge, Transcripts } from "../../src/adapters/core/transcripts.js";
import { OPTIONS, openFor } from "./framework.js";

test("pages back the whole of an abridged output, splitting no character", async () => {
  const { gate } = await openFor();
  const toolbox = new Toolbox(gate, { ...OPTIONS, maxOutputCharacters: 101 });
  const { id, truncated, stdout } = await toolbox.run({ command: "printf '😀%.0s' {1..200}; echo oops >&2" });
  expect([truncated, stdout]).toEqual([true, expect.stringContaining(`use read_output with id ${id}`)]);
  const pages = [await toolbox.read(id)];
  while (!pages.at(-1).ended) pages.push(await toolbox.read(id, pages.at(-1).nextOffset));
  expect(pages.map(({ text }) => text).join("")).toBe(`${"😀".repeat(200)}oops\n`);
  expect(pages.every(({ text }) => text.isWellFormed())).toBe(true);
  expect(abridge("😀".repeat(9), 7, () => "").isWellFormed()).toBe(true);
});

test("keeps a bounded number of transcripts", () => {
  const transcripts = new Transcripts();
  for (let id = 0; id <= 256; id++) transcripts.keep(`${id}`, "text");
  expect([transcripts.find("0"), transcripts.find("1")]).toEqual([undefined, "text"]);
});

test("gives an owner no hold on another's jobs or questions", async () => {
  const { gate, answers } = await openFor();
  const [mine, theirs] = [OPTIONS, { owner: "other" }].map((options) => new Toolbox(gate, options));
  const { id } = await mine.run({ command: "sleep 60", background: true });
  for (const method of ["read", "wait", "kill"])
    await expect(theirs[method](id)).rejects.toMatchObject({ code: "not-found" });
  await mine.propose({ command: "mktemp" }, "call");
  await theirs.runApproved({ command: "mktemp" }, "call");
  await mine.runApproved({ command: "mktemp -d" }, "call");
  expect([await theirs.jobs(), answers()]).toEqual([[], []]);
});

test.each([
  [{}, /^owner:/],
  [{ ...OPTIONS, policy: {} }, /unknown field "policy"/],
  [{ ...OPTIONS, maxOutputCharacters: 1 }, /^maxOutputCharacters:/],
  [{ ...OPTIONS, onError: true }, /^onError:/],
])("refuses the options %j", (options, complaint) => {
  expect(() => new Toolbox({ propose() {} }, options)).toThrow(complaint);
});

test("starts a call where the calls sent with it went", async () => {
  const { gate, workspace } = await openFor({ default: "allow", entry: { occupied: true } });
  const toolbox = new Toolbox(gate, OPTIONS);
  const all = (...commands) => Promise.all(commands.map((command) => toolbox.run({ command })));
  const [, , last] = await all("sleep 0.1; mkdir -p a/b; cd a", "cd b", "pwd");
  expect(last.stdout).toBe(`${workspace}/a/b\n`);

  // Each of these ends only if the other runs beside it.
  const meet = (mine, theirs) =>
    `cd ${workspace} && touch ${mine} && until [ -e ${theirs} ]; do sleep 0.01; done`;
  expect(await all(meet("x", "y"), meet("y", "x"))).toMatchObject(
    Array(2).fill({ exitCode: 0, notices: [] }),
  );
});

test("says that a job's cd does not carry over", async () => {
  const { gate } = await openFor({ default: "allow", entry: { occupied: true } });
  const toolbox = new Toolbox(gate, OPTIONS);
  const { id, notices } = await toolbox.run({ command: "cd /tmp", background: true });
  expect(notices).toEqual([expect.stringContaining("does not carry over")]);
  await toolbox.wait(id);
});
