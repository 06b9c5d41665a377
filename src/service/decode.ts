// From a body's fields to the library's.
import { SallyportError } from "../errors.js";
import type { FileRequest } from "../gate/file-types.js";
import type { PatientRequest } from "../gate/request.js";
import { ENTRY_ID, ONE_OUTPUT, PATIENCE } from "../gate/symbols.js";
import { ownerFor } from "./access.js";
import type { Exchange } from "./route.js";
import type { CommandBody, FileBody, InputBody } from "./schemas/requests.js";

export function commandOf(
  { stdin, stdinBase64, patienceMs, oneOutput, ...rest }: CommandBody,
  { token, call }: Exchange,
): PatientRequest {
  return {
    ...rest,
    owner: ownerFor(token, rest.owner),
    stdin: eitherOf("stdin", stdin, stdinBase64),
    signal: call.signal,
    [ENTRY_ID]: call.id,
    [PATIENCE]: patienceMs,
    [ONE_OUTPUT]: oneOutput,
  };
}

export function fileRequestOf(
  { content, contentBase64, ...rest }: FileBody,
  { token, call }: Exchange,
): FileRequest {
  return {
    ...rest,
    owner: ownerFor(token, rest.owner),
    content: eitherOf("content", content, contentBase64),
    signal: call.signal,
    [ENTRY_ID]: call.id,
  } as FileRequest;
}

export function anyRequestOf(body: CommandBody | FileBody, exchange: Exchange): PatientRequest | FileRequest {
  return "operation" in body ? fileRequestOf(body, exchange) : commandOf(body, exchange);
}

export function inputOf({ input, inputBase64 }: InputBody): string | Buffer {
  return eitherOf("input", input, inputBase64) ?? "";
}

function eitherOf<Plain>(field: string, plain: Plain, base64: string | undefined): Plain | Buffer {
  if (base64 === undefined) return plain;
  if (plain === undefined) return Buffer.from(base64, "base64");
  throw new SallyportError("invalid-request", `Give either ${field} or ${field}Base64.`);
}
