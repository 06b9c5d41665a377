// In a job object that kills on close: asks the engine, starts a watchdog, and exits.
import { writeFileSync } from "node:fs";
import { call } from "../../dist/spawn/container/engine.js";
import { containerWatchdog } from "../../dist/spawn/container/watchdog.js";
import { enterJob, watchAttempts } from "./job-objects.js";

const { engine, permitsBreakaway } = JSON.parse(process.argv[2]);
enterJob(permitsBreakaway);
await call(engine, ["info"]);
const attempts = watchAttempts();
await containerWatchdog(engine, "sallyport.gate=ours").running(null);
writeFileSync("report", JSON.stringify(attempts));
