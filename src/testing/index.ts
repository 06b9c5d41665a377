export type { Claim, ClaimResult, Counterexample, TestReport } from "./claims/types.js";
export { toJunit } from "./report.js";
export { assertPolicy, type TestOptions, testPolicy } from "./test-policy.js";
