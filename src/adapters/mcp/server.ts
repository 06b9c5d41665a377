import type { CallToolResult, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import { messageOf } from "../../errors.js";
import { MAX_DURATION_MS } from "../../policy/duration.js";
import { VERSION } from "../../version.js";
import { faultForModel } from "../fault.js";
import { runCommand, type Service, said, told } from "./run-command.js";

export const PAGER: string = "read_output";

const ID: z.ZodString = z.string().max(256);
const TIMEOUT: z.ZodOptional<z.ZodInt> = z.int().min(1).max(MAX_DURATION_MS).optional();

/** Serves on stdin and stdout until the client leaves or `signal` aborts. */
export async function serve(service: Service, signal: AbortSignal): Promise<void> {
  const transport = new service.sdk.StdioServerTransport();
  const handle = service.sdk.serveStdio(() => serverFor(service), {
    transport,
    onerror: (error) => service.log(error.message),
  });
  await new Promise<void>((resolve) => {
    const { onclose } = transport;
    transport.onclose = () => {
      onclose?.();
      resolve();
    };
    signal.addEventListener("abort", () => resolve());
    if (signal.aborted) resolve();
  });
  await handle.close();
}

function serverFor(service: Service): McpServer {
  const { sdk, toolbox, log } = service;
  const server = new sdk.McpServer({ name: "sallyport", version: VERSION });
  // The SDK would hand the model an error's whole message.
  const failed = (error: unknown): CallToolResult => {
    log(messageOf(error));
    return said(faultForModel(error), true);
  };
  const readOnly = { readOnlyHint: true };

  server.registerTool(
    "run_command",
    {
      description:
        "Runs bash text in a sandbox, if the policy admits it. The working folder carries over; variables do not.",
      inputSchema: z.strictObject({
        command: z.string(),
        background: z.boolean().optional().describe("Start a job that keeps running, and get its id."),
        timeoutMs: TIMEOUT.describe("End the command after this long."),
      }),
    },
    (call, context) => runCommand(service, server, call, context).catch(failed),
  );
  server.registerTool(
    "list_jobs",
    { description: "Lists your background jobs.", inputSchema: z.strictObject({}), annotations: readOnly },
    () => toolbox.jobs().then((jobs) => said(JSON.stringify(jobs)), failed),
  );
  server.registerTool(
    PAGER,
    {
      description: "Reads a page of a job's output, or of a command's output that was cut short.",
      inputSchema: z.strictObject({ id: ID, offset: z.int().min(0).optional() }),
      annotations: readOnly,
    },
    ({ id, offset }) => toolbox.read(id, offset).then((page) => said(JSON.stringify(page)), failed),
  );
  server.registerTool(
    "wait_job",
    {
      description: "Waits for a job to end, and gives its result.",
      inputSchema: z.strictObject({ id: ID, timeoutMs: TIMEOUT.describe("Stop waiting. The job goes on.") }),
      annotations: readOnly,
    },
    ({ id, timeoutMs }, { mcpReq }) => toolbox.wait(id, timeoutMs, mcpReq.signal).then(told, failed),
  );
  server.registerTool(
    "kill_job",
    { description: "Ends a job and all its processes.", inputSchema: z.strictObject({ id: ID }) },
    ({ id }) => toolbox.kill(id).then((reply) => ({ ...told(reply), isError: false }), failed),
  );
  return server;
}
