import { z } from "zod";
import { ownerFor, ownOf } from "../access.js";
import { type Route, route } from "../route.js";
import { OWNER_STATUS, STOP_RESULT } from "../schemas/results.js";
import { FLAG, TEXT } from "../schemas/shape.js";

/** An owner is named in the body, since a name such as `..` would not survive in a path. */
export const OWNER_ROUTES: readonly Route[] = [
  route({
    method: "GET",
    path: "/v1/owners",
    summary: "List the named owners, or only this one.",
    role: "agent",
    input: z.strictObject({ owner: TEXT }),
    output: z.array(OWNER_STATUS),
    handle: async ({ owner }, { gate, token }) => ownOf(token, await gate.owners(owner)),
  }),
  route({
    method: "POST",
    path: "/v1/owners/stop",
    summary: "End an owner's commands and jobs, and free its instance.",
    role: "agent",
    input: z.strictObject({ owner: z.string(), drain: FLAG }),
    output: STOP_RESULT,
    handle: ({ owner, drain }, { gate, token, call }) =>
      gate.stop(ownerFor(token, owner), { drain, signal: call.signal }),
  }),
  route({
    method: "POST",
    path: "/v1/owners/clear-caches",
    summary: "Remove the package caches of an owner that is running nothing.",
    role: "agent",
    input: z.strictObject({ owner: z.string() }),
    handle: ({ owner }, { gate, token }) => gate.clearCaches(ownerFor(token, owner)),
  }),
];
