// Puts itself in job objects that kill on close, starts a control child and a background job, and exits.
import { existsSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { openGate } from "../../dist/index.js";
import { commandLineOf } from "../../dist/spawn/windows/command-line.js";
import { createProcess, FLAG } from "../../dist/spawn/windows/create-process.js";
import { withPipes } from "../../dist/spawn/windows/pipes.js";
import { win32 } from "../../dist/spawn/windows/win32.js";
import { enterJob, isInJob, watchAttempts } from "./job-objects.js";
import { lingering } from "./support.js";

const { jobs, options, request } = JSON.parse(process.argv[2]);
const api = win32();

// GitHub's runners keep every process in a job of their own.
const wasInJob = isInJob();
// The outermost first.
for (const permitsBreakaway of jobs) enterJob(permitsBreakaway);

const commandLine = commandLineOf([process.execPath, "-e", lingering("control")]);
const control = {
  application: process.execPath,
  commandLine,
  cwd: process.cwd(),
  environment: process.env,
  job: null,
};
await withPipes(api, false, (streams) => createProcess(api, { ...control, streams }, FLAG.noWindow));

const attempts = watchAttempts();
const result = await (await openGate(options)).run(request);
while (result.status === "running" && !(existsSync("control") && existsSync("pid"))) await sleep(50);
await sleep(200);
writeFileSync("report", JSON.stringify({ result, attempts, wasInJob }));
process.exit();
