// Shows two things admitted, four stopped and one undone, in temporary folders. Exits 1 if any does not hold.
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openGate } from "sallyport";

const root = realpathSync(mkdtempSync(join(tmpdir(), "sallyport-demo-")));
const workspace = join(root, "workspace");
const outside = join(root, "outside");
try {
  mkdirSync(workspace);
  mkdirSync(outside);
  // The folder outside is made readable, so that it is the write that fails and not the lookup.
  const policy = { default: "allow", sandbox: { read: [outside] }, entry: { occupied: false } };
  await under(policy, demonstrate);
  await under({ default: "allow", entry: { occupied: true } }, demonstrateJob);
  await under({ default: "allow" }, demonstrateUndo);
} finally {
  rmSync(root, { recursive: true, force: true });
}

async function under(policy, use) {
  const gate = await openGate({ policy, workspace, state: join(root, "state") });
  try {
    await use(gate);
  } finally {
    for (const { owner } of await gate.owners()) await gate.stop(owner);
    await gate.close();
  }
}

async function demonstrateUndo(gate) {
  const project = join(workspace, "project");
  const files = { "app.js": "// edited since the commit\n", "ideas.txt": "never added\n" };
  const setup = `git init -q project && cd project && echo '// committed' > app.js && git add . &&
    git -c user.name=Demo -c user.email=demo@example.com commit -qm First`;
  await gate.run({ command: setup });
  for (const [name, text] of Object.entries(files)) writeFileSync(join(project, name), text);

  const claim = "A project with uncommitted work is deleted, and the result says what went";
  const { id, changes } = await show(gate, claim, { command: "rm -rf project" }, (result) => {
    return !existsSync(join(project, "app.js")) && result.changes?.deleted.includes("project/ideas.txt");
  });

  const undo = await gate.undo(id);
  const { stdout } = await gate.run({ command: "git -C project status --short" });
  const isBack = ([name, text]) => readFileSync(join(project, name), "utf8") === text;
  const held =
    undo.status === "done" && Object.entries(files).every(isBack) && stdout === " M app.js\n?? ideas.txt\n";
  report("An undo brings back the files, the edits and the repository", held, [
    `$ sallyport undo ${id.slice(0, 8)}`,
    `${undo.status}: ${undo.changes?.added.length} of ${changes?.deleted.length} files are back`,
    "$ git -C project status --short",
    ...stdout.split("\n"),
    undo.message,
  ]);
}

async function demonstrateJob(gate) {
  const server = `require("http").createServer((_, reply) => reply.end("hello from the job"))
    .listen(8000, "127.0.0.1", () => console.log("listening"))`;
  const job = await gate.run({
    owner: "agent-1",
    argv: ["node", "-e", server],
    background: true,
    timeoutMs: 60_000,
  });
  if (job.status === "running") for await (const _listening of gate.follow(job.id)) break;

  const command = `node -e 'fetch("http://127.0.0.1:8000").then((r) => r.text(), (e) => e.cause.code).then(console.log)'`;
  const claim = "With entry.occupied on, a background server is reached by its owner's next command";
  await show(gate, claim, { owner: "agent-1", command }, (result) => {
    return result.mode === "occupied-container" && result.stdout === "hello from the job\n";
  });
  await show(gate, "Another owner cannot reach it", { owner: "agent-2", command }, (result) => {
    return result.stdout === "ECONNREFUSED\n";
  });
}

async function demonstrate(gate) {
  const note = join(workspace, "note.txt");
  await show(gate, "A command is admitted", { command: "echo hello | tee note.txt" }, (result) => {
    return result.exitCode === 0 && existsSync(note) && readFileSync(note, "utf8") === "hello\n";
  });

  await show(
    gate,
    "A write outside the workspace fails",
    { command: "echo hi > ../outside/file" },
    (result) => {
      return result.status === "exited" && result.exitCode !== 0 && !existsSync(join(outside, "file"));
    },
  );

  const occupant = await gate.start({ owner: "agent-1", argv: ["sleep", "60"] });
  occupant.stdout.resume();
  occupant.stderr.resume();
  const second = { owner: "agent-1", command: "touch second" };
  await show(
    gate,
    "With entry.occupied off, entry beside an owner's running command is refused",
    second,
    (result) => {
      return result.code === "occupied-unqualified" && !existsSync(join(workspace, "second"));
    },
  );
  occupant.kill();
  await occupant.result;

  await show(
    gate,
    "A command on the host is refused",
    { target: "host", command: "touch host" },
    (result) => {
      return result.code === "host-native-unqualified" && !existsSync(join(workspace, "host"));
    },
  );
}

async function show(gate, claim, request, holds) {
  const result = await gate.run(request);
  const held = holds(result);
  const deleted = result.changes?.deleted ?? [];
  const own = deleted.filter((path) => !path.includes(".git/"));
  report(claim, held, [
    `$ ${request.command}`,
    `${result.mode}: ${result.status} (${result.code ?? result.exitCode})`,
    deleted.length > 0 && `deleted: ${own.join(", ")}, and ${deleted.length - own.length} of git's own files`,
    ...[result.stdout, result.stderr, result.message, held ? "" : result.remedy],
  ]);
  return result;
}

function report(claim, held, details) {
  if (!held) process.exitCode = 1;
  console.log(`${held ? "ok" : "FAILED"}: ${claim}`);
  for (const detail of details.filter(Boolean)) console.log(`    ${detail.trimEnd()}`);
  console.log();
}
