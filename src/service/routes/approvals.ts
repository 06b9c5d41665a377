import { z } from "zod";
import type { AnswerOptions } from "../../gate/types.js";
import { noSuchApproval } from "../../store/transactions/approvals.js";
import { ownOf } from "../access.js";
import { anyRequestOf } from "../decode.js";
import { type Route, route } from "../route.js";
import { ANSWER, ANY_REQUEST, GRANT, NOTHING } from "../schemas/requests.js";
import { APPROVAL, STANDING_GRANT } from "../schemas/results.js";

export const APPROVAL_ROUTES: readonly Route[] = [
  route({
    method: "POST",
    path: "/v1/propose",
    summary: "If the rules would ask, store that question under a reference. It starts nothing.",
    role: "agent",
    input: z.strictObject({ request: ANY_REQUEST, reference: z.string() }),
    output: APPROVAL.nullable(),
    handle: ({ request, reference }, exchange) =>
      exchange.gate.propose(anyRequestOf(request, exchange), reference),
  }),
  route({
    method: "GET",
    path: "/v1/approvals",
    summary: "List the pending approvals, oldest first.",
    role: "agent",
    input: NOTHING,
    output: z.array(APPROVAL),
    handle: async (_, { gate, token }) => ownOf(token, await gate.approvals()),
  }),
  route({
    method: "POST",
    path: "/v1/approvals/:id/decline",
    summary: "Withdraw a proposal that will not be sent.",
    role: "agent",
    input: ANSWER,
    async handle(options, { gate, token, id }): Promise<void> {
      // With any other id, it would take back a grant or deny a host.
      const proposals = ownOf(token, await gate.approvals()).filter(
        ({ reference }) => reference !== undefined,
      );
      if (token.role === "agent" && !proposals.some((proposal) => proposal.id === id)) throw noSuchApproval();
      await gate.decline(id, signed(options));
    },
  }),
  route({
    method: "POST",
    path: "/v1/approvals/:id/approve",
    summary: "Grant a pending approval: once, until a time, or always.",
    role: "approver",
    input: GRANT,
    handle: (options, { gate, id }) => gate.approve(id, signed(options)),
  }),
  route({
    method: "POST",
    path: "/v1/approvals/:id/deny",
    summary: "Deny a pending approval, or take back a grant.",
    role: "approver",
    input: ANSWER,
    handle: (options, { gate, id }) => gate.deny(id, signed(options)),
  }),
  route({
    method: "GET",
    path: "/v1/grants",
    summary: "List the standing grants, oldest first.",
    role: "approver",
    input: NOTHING,
    output: z.array(STANDING_GRANT),
    handle: (_, { gate }) => gate.grants(),
  }),
];

/** The journal's `by` is the token's name, which no client can choose. */
function signed<Options extends AnswerOptions>({ by, ...options }: Options): Omit<Options, "by"> {
  return by === undefined
    ? options
    : { ...options, reason: `For ${by}${options.reason ? `: ${options.reason}` : ""}` };
}
