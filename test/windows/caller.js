// Puts itself in job objects that kill on close, starts a control child and a background job, and exits.
import { existsSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import koffi from "koffi";
import { openGate } from "../../dist/index.js";
import { commandLineOf } from "../../dist/spawn/windows/command-line.js";
import { createProcess, FLAG } from "../../dist/spawn/windows/create-process.js";
import { withPipes } from "../../dist/spawn/windows/pipes.js";
import { checked, win32 } from "../../dist/spawn/windows/win32.js";
import { lingering } from "./support.js";

const [KILL_ON_JOB_CLOSE, BREAKAWAY_OK] = [0x2000, 0x800];
const { jobs, options, request } = JSON.parse(process.argv[2]);
const api = win32();
const assign = koffi.load("kernel32.dll").func("int AssignProcessToJobObject(intptr, intptr)");

// The outermost first.
for (const permitsBreakaway of jobs) {
  const [job, limits] = [api.CreateJobObjectW(null, null), Buffer.alloc(144)];
  limits.writeUInt32LE(KILL_ON_JOB_CLOSE | (permitsBreakaway ? BREAKAWAY_OK : 0), 16);
  checked(api, "SetInformationJobObject", api.SetInformationJobObject(job, 9, limits, limits.length));
  checked(api, "AssignProcessToJobObject", assign(job, api.GetCurrentProcess()));
}

const commandLine = commandLineOf([process.execPath, "-e", lingering("control")]);
const control = {
  application: process.execPath,
  commandLine,
  cwd: process.cwd(),
  environment: process.env,
  job: null,
};
await withPipes(api, false, (streams) => createProcess(api, { ...control, streams }, FLAG.noWindow));

// The real call, watched.
const attempts = [];
const { CreateProcessW } = api;
api.CreateProcessW = (...args) => {
  const made = CreateProcessW(...args);
  attempts.push([(args[5] & FLAG.breakaway) !== 0, made === 0 ? api.GetLastError() : "made"]);
  return made;
};
const result = await (await openGate(options)).run(request);
while (result.status === "running" && !(existsSync("control") && existsSync("pid"))) await sleep(50);
await sleep(200);
writeFileSync("report", JSON.stringify({ result, attempts }));
process.exit();
