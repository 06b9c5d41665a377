import { SallyportError } from "../errors.js";
import { expect } from "../expect.js";
import type { Token } from "../service/tokens.js";
import { Client } from "./client.js";
import { ANSWER_WITHIN_MS, Transport } from "./transport.js";
import type { ConnectOptions, RemoteGate } from "./types.js";

export { type ErrorCode, SallyportError } from "../errors.js";
export type { ConnectOptions, RemoteGate };

/** Reaches a `sallyport serve`, and checks the tokens there. It loads no native module. */
export async function connect(options: ConnectOptions = {}): Promise<RemoteGate> {
  expect.fields(options, "options", ["url", "token", "approverToken", "ca", "plaintext"]);
  const { url = process.env.SALLYPORT_URL, ca, plaintext = false } = options;
  expect.that(typeof url === "string", "url", "the service's address, here or in SALLYPORT_URL", url);
  expect.flag(plaintext, "plaintext");
  const token = checkToken(options.token ?? process.env.SALLYPORT_TOKEN, "token");
  const approver =
    options.approverToken === undefined ? undefined : checkToken(options.approverToken, "approverToken");
  const transport = new Transport({ url, ca, plaintext });
  const isApprover = async (secret: string): Promise<boolean> =>
    (await transport.json<Token>("/v1/token", { token: secret, drop: AbortSignal.timeout(ANSWER_WITHIN_MS) }))
      .role === "approver";
  try {
    const own = (await isApprover(token)) ? token : undefined;
    if (approver !== undefined && !(await isApprover(approver)))
      throw new SallyportError("forbidden", "approverToken: this is an agent's token.");
    return new Client(transport, token, approver ?? own);
  } catch (error) {
    transport.close();
    throw error;
  }
}

/** One that was read from a file ends in a line break. */
function checkToken(given: unknown, field: string): string {
  const token = typeof given === "string" ? given.trim() : "";
  expect.that(/^[!-~]+$/.test(token), field, "what `sallyport token create` printed", given);
  return token;
}
