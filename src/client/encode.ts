// From the library's requests to bodies. They get the gate's own check first, since JSON would turn some faults into nothing.
import { Readable } from "node:stream";
import { Expectations } from "../expect.js";
import type { FileRequest } from "../gate/file-types.js";
import { checkRequest, type Method } from "../gate/request.js";
import { ONE_OUTPUT, PATIENCE } from "../gate/symbols.js";
import type { Request } from "../gate/types.js";
import type { Keyed } from "./types.js";

export interface Encoded {
  readonly body: object;
  readonly key: string | undefined;
  readonly signal: AbortSignal | undefined;
}

const expect: Expectations = new Expectations("invalid-request");

export function encode(request: (Request | FileRequest) & Keyed, method: Method): Encoded {
  expect.that(typeof request === "object" && request !== null, "request", "an object", request);
  const { idempotencyKey: key, ...plain } = request;
  checkRequest(plain, method);
  const { signal, stdin, content, ...rest } = plain as Request & { content?: unknown };
  const isKey = key === undefined || (typeof key === "string" && /^(?! )[ -~]{1,256}(?<! )$/.test(key));
  expect.that(isKey, "idempotencyKey", "1 to 256 ASCII characters", key);
  const internal = request as { [PATIENCE]?: number; [ONE_OUTPUT]?: boolean };
  const body = {
    ...rest,
    // The route names it.
    ...(method === "file" && { operation: undefined }),
    ...textOrBytes("stdin", stdin instanceof Readable ? true : stdin),
    ...textOrBytes("content", content),
    patienceMs: internal[PATIENCE],
    oneOutput: internal[ONE_OUTPUT],
  };
  return { body, key, signal };
}

export function textOrBytes(field: string, value: unknown): object {
  return value instanceof Uint8Array
    ? { [`${field}Base64`]: Buffer.from(value).toString("base64") }
    : { [field]: value };
}

/** An id as one step of a path. A URL would resolve `..`, even when it is escaped. */
export function step(id: string): string {
  expect.text(id, "id", 256);
  return /^\.{0,2}$/.test(id) ? "-" : encodeURIComponent(id);
}

export function query(options: object): string {
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  return given.length === 0 ? "" : `?${new URLSearchParams(given)}`;
}
