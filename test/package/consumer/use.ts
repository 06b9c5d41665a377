import { openGate, type RunResult } from "sallyport";
import { openAudit } from "sallyport/audit";
import { connect } from "sallyport/client";
import { testPolicy } from "sallyport/testing";

const gate = await openGate({ policy: { default: "allow" } });
const result: RunResult = await gate.run({ command: "echo from the library" });
await gate.close();
console.log(result.stdout.trim(), typeof openAudit, typeof testPolicy);

const remote = await connect();
console.log((await remote.run({ command: "echo from the service" })).stdout.trim());
await remote.close();

// @ts-expect-error: passes only if the types are really there.
export const misuse = () => gate.run({ command: 1 });
