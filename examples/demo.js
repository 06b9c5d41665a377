// Shows one command admitted and three things stopped, in temporary folders. Exits 1 if any does not hold.
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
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
  const gate = await openGate({ policy, workspace, state: join(root, "state") });
  try {
    await demonstrate(gate);
  } finally {
    await gate.close();
  }
} finally {
  rmSync(root, { recursive: true, force: true });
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
  await show(gate, "Entry beside an owner's running command is refused", second, (result) => {
    return result.code === "occupied-unqualified" && !existsSync(join(workspace, "second"));
  });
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
  if (!held) process.exitCode = 1;
  console.log(`${held ? "ok" : "FAILED"}: ${claim}`);
  console.log(`    $ ${request.command}`);
  console.log(`    ${result.mode}: ${result.status} (${result.code ?? result.exitCode})`);
  const details = [result.stdout, result.stderr, result.message, held ? "" : result.remedy];
  for (const detail of details.filter(Boolean)) console.log(`    ${detail.trimEnd()}`);
  console.log();
}
