import { createHash } from "node:crypto";
import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { createInterface } from "node:readline";
import { expect, onTestFinished } from "vitest";
import { currentUser, runProgram, runScript, scratch } from "../support/index.js";

export const OPEN = { default: "allow", entry: { occupied: true } };
export const NOTHING = { added: [], modified: [], deleted: [] };
export const GIT_IDENTITY =
  "git config --global user.name T; git config --global user.email t@example.invalid";

/** Every name, mode, link and content beneath a folder, read without any of the product's code. */
export function treeOf(root, isSkipped = (_path) => false) {
  const tree = {};
  const visit = (path) => {
    const host = Buffer.concat([Buffer.from(root), Buffer.from(path, "latin1")]);
    const stats = lstatSync(host);
    const bytes = stats.isFile()
      ? readFileSync(host)
      : stats.isSymbolicLink()
        ? readlinkSync(host, "buffer")
        : "";
    tree[`.${path}`] = `${stats.mode.toString(8)} ${createHash("md5").update(bytes).digest("hex")}`;
    if (stats.isDirectory())
      for (const name of readdirSync(host, "latin1"))
        if (!isSkipped(`${path}/${name}`)) visit(`${path}/${name}`);
  };
  visit("");
  return tree;
}

/** A gate in a process of its own, as the scratch's identity. `setUp` runs there first. */
export function gateIn(where, policy = OPEN, setUp = "") {
  const running = runScript(
    where,
    `${setUp}
    const gate = await openGate({ policy: ${JSON.stringify(policy)}, state, workspace });
    for await (const line of (await import("node:readline")).createInterface({ input: process.stdin })) {
      const [at, method, ...args] = JSON.parse(line);
      gate[method](...args).then((value) => print({ at, value }), ({ code, message }) => print({ at, error: { code, message } }));
    }
    await gate.close();`,
    { stdin: null },
  );
  const waiting = [];
  createInterface({ input: running.child.stdout }).on("line", (line) => {
    const { at, value, error } = JSON.parse(line);
    waiting[at](error ? Promise.reject(Object.assign(new Error(), error)) : value);
  });
  running.then(({ stderr }) => {
    for (const resolve of waiting) resolve({ status: `the gate's process ended: ${stderr}` });
  });
  const call =
    (method) =>
    (...args) =>
      new Promise((resolve) => {
        running.child.stdin.write(`${JSON.stringify([waiting.push(resolve) - 1, method, ...args])}\n`);
      });
  const close = () => {
    running.child.stdin.end();
    return running;
  };
  onTestFinished(close);
  const methods = ["changes", "undo", "wait", "kill", "stop"].map((name) => [name, call(name)]);
  const run = (command, more = {}) => call("run")({ command, ...more });
  return { ...Object.fromEntries(methods), run, close, pid: running.child.pid };
}

/** A workspace made by the script `files` on the host, with a gate on it. */
export async function project(
  files,
  { identity = currentUser, policy = OPEN, where = scratch(identity), setUp = "" } = {},
) {
  const host = async (script) => {
    const { exitCode, stdout, stderr } = await runProgram(where, ["bash", "-ec", script]);
    expect({ script, exitCode, stderr }).toMatchObject({ exitCode: 0 });
    return stdout;
  };
  await host(files);
  const gate = gateIn(where, policy, setUp);
  const tree = (isSkipped) => treeOf(where.workspace, isSkipped);
  /** Runs a command that must change the tree, and checks that its undo, and the undo of that, are exact. */
  const roundTrip = async (command, isSkipped) => {
    const before = tree(isSkipped);
    const result = await gate.run(command);
    const after = tree(isSkipped);
    expect(after, JSON.stringify(result)).not.toEqual(before);
    const undone = await gate.undo(result.id);
    expect(undone).toMatchObject({ status: "done" });
    expect(tree(isSkipped)).toEqual(before);
    const redone = await gate.undo(undone.id);
    expect(redone).toMatchObject({ status: "done" });
    expect(tree(isSkipped)).toEqual(after);
    expect(await gate.undo(redone.id)).toMatchObject({ status: "done" });
    expect(tree(isSkipped)).toEqual(before);
    return result;
  };
  return { ...gate, where, host, tree, roundTrip };
}

export const codesOf = ({ notices }) => notices.map(({ code }) => code);
