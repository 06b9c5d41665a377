import { z } from "zod";
import { SallyportError } from "../../errors.js";
import type { ChangesOptions, ChangesResult } from "../../runtime/types.js";
import { ownOf, requireApprover } from "../access.js";
import { type Route, route } from "../route.js";
import { DIFF_QUERY, NOTHING } from "../schemas/requests.js";
import { CHANGES_RESULT, HELD, UNDO_RESULT } from "../schemas/results.js";
import { FLAG } from "../schemas/shape.js";
import type { Token } from "../tokens.js";

export const CHANGE_ROUTES: readonly Route[] = [
  route({
    method: "GET",
    path: "/v1/entries/:id/changes",
    summary: "Say what changed while an entry ran. A diff needs an approver.",
    role: "agent",
    input: DIFF_QUERY,
    output: CHANGES_RESULT,
    async handle(options, { gate, token, id }): Promise<ChangesResult> {
      // A checkpoint does not say whose it is.
      if (token.owners.length > 0)
        throw new SallyportError(
          "forbidden",
          "A token that is tied to owners gets changes only in its results.",
        );
      return gate.changes(id, allowed(token, options));
    },
  }),
  route({
    method: "POST",
    path: "/v1/entries/:id/undo",
    summary: "Take back what an entry changed.",
    role: "approver",
    input: z.strictObject({ skipChanged: FLAG }),
    output: UNDO_RESULT,
    handle: (options, exchange) => exchange.launches.track(() => exchange.gate.undo(exchange.id, options)),
  }),
  route({
    method: "GET",
    path: "/v1/held",
    summary: "List the changes to control files that wait for a person. A diff needs an approver.",
    role: "agent",
    input: DIFF_QUERY,
    output: z.array(HELD),
    handle: async (options, { gate, token }) => ownOf(token, await gate.held(allowed(token, options))),
  }),
  route({
    method: "POST",
    path: "/v1/held/:id/accept",
    summary: "Apply what one command left held.",
    role: "approver",
    input: NOTHING,
    output: HELD,
    handle: (_, { gate, id }) => gate.accept(id),
  }),
  route({
    method: "POST",
    path: "/v1/held/:id/discard",
    summary: "Drop what one command left held.",
    role: "approver",
    input: NOTHING,
    output: HELD,
    handle: (_, { gate, id }) => gate.discard(id),
  }),
];

/** A diff may show a credential, or a file that the rules keep from the agent. */
function allowed(token: Token, options: ChangesOptions): ChangesOptions {
  if (options.diff) requireApprover(token, "A diff");
  return options;
}
