import type { Route } from "../route.js";
import { APPROVAL_ROUTES } from "./approvals.js";
import { CHANGE_ROUTES } from "./changes.js";
import { COMMAND_ROUTES } from "./commands.js";
import { FILE_ROUTES } from "./files.js";
import { GATE_ROUTES } from "./gate.js";
import { JOB_ROUTES } from "./jobs.js";
import { OWNER_ROUTES } from "./owners.js";

/** All that a token can reach. */
export const ROUTES: readonly Route[] = [
  ...COMMAND_ROUTES,
  ...FILE_ROUTES,
  ...APPROVAL_ROUTES,
  ...JOB_ROUTES,
  ...OWNER_ROUTES,
  ...CHANGE_ROUTES,
  ...GATE_ROUTES,
];
