// Plays Claude Code's part for three scripted Bash calls, and says yes at the one prompt.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

const root = mkdtempSync(join(tmpdir(), "sallyport-example-"));
const [workspace, state, policy] = ["workspace", "state", "policy.toml"].map((name) => join(root, name));
mkdirSync(workspace);
writeFileSync(
  policy,
  `default = "allow"
rule = [
  { id = "no-rm", decision = "deny", command = ["rm"] },
  { id = "ask-touch", decision = "ask", command = ["touch"] },
]`,
  { mode: 0o600 },
);
const manifest = createRequire(import.meta.url).resolve("sallyport/package.json");
const cli = join(dirname(manifest), JSON.parse(readFileSync(manifest, "utf8")).bin.sallyport);
const flags = ["--workspace", workspace, "--state", state, "--policy", policy];

try {
  for (const command of ["echo hello", "rm -r .", "touch notes.txt && ls"]) {
    const event = { hook_event_name: "PreToolUse", session_id: "example", permission_mode: "default" };
    const input = JSON.stringify({ ...event, tool_name: "Bash", tool_input: { command } });
    const answer = JSON.parse(execFileSync(process.execPath, [cli, "hook", ...flags], { input }));
    const { permissionDecision, permissionDecisionReason, updatedInput } = answer.hookSpecificOutput;
    console.log(`$ ${command}: ${permissionDecision}`);
    if (permissionDecision !== "allow") console.log(permissionDecisionReason);
    if (permissionDecision !== "deny")
      execFileSync("bash", ["-c", updatedInput.command], { stdio: "inherit" });
  }
} finally {
  rmSync(root, { recursive: true, force: true });
}
