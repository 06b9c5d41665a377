// An MCP client sends `sallyport mcp` three scripted commands, and approves the one that asks.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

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

const client = new Client({ name: "example", version: "1" }, { capabilities: { elicitation: { form: {} } } });
client.setRequestHandler("elicitation/create", ({ params }) => {
  console.log(params.message);
  return { action: "accept", content: { approve: true } };
});
try {
  await client.connect(new StdioClientTransport({ command: process.execPath, args: [cli, "mcp", ...flags] }));
  for (const command of ["echo hello", "rm -r .", "touch notes.txt && ls"]) {
    const { content } = await client.callTool({ name: "run_command", arguments: { command } });
    console.log(`$ ${command}\n${content[0].text}`);
  }
} finally {
  await client.close();
  rmSync(root, { recursive: true, force: true });
}
