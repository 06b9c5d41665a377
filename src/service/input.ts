import type { IncomingMessage } from "node:http";
import type { z } from "zod";
import { messageOf, SallyportError } from "../errors.js";
import { printable, shortened } from "../printable.js";
import { MAX_BODY_BYTES, tooLarge } from "./body-limit.js";

const MAX_COMPLAINT_CHARACTERS: number = 500;
/** A byte that was replaced would be another command than the one that was sent. */
const UTF8: InstanceType<typeof TextDecoder> = new TextDecoder("utf-8", { fatal: true });

/** An empty body is an empty object. */
export async function readJson(request: IncomingMessage): Promise<unknown> {
  const bytes = await readBody(request);
  try {
    return bytes.length === 0 ? {} : JSON.parse(UTF8.decode(bytes));
  } catch (error) {
    throw invalid(`The body is not JSON in UTF-8: ${messageOf(error)}`);
  }
}

export function checked<Input>(schema: z.ZodType<Input>, given: unknown): Input {
  const { data, error } = schema.safeParse(given);
  if (error === undefined) return data as Input;
  throw invalid(
    error.issues
      .slice(0, 3)
      .map((issue) => complaintOf(issue))
      .join(" "),
  );
}

export function headerOf(request: IncomingMessage, name: string): string | undefined {
  const value = request.headers[name.toLowerCase()]?.toString();
  if (value === undefined || /^[ -~]{1,256}$/.test(value)) return value;
  throw invalid(`${name}: expected 1 to 256 ASCII characters.`);
}

/** It leaves the connection whole, so that the client can be told. */
function readBody(request: IncomingMessage): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    if (Number(request.headers["content-length"]) > MAX_BODY_BYTES) return reject(tooLarge());
    const chunks: Buffer[] = [];
    let size = 0;
    request.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size > MAX_BODY_BYTES) reject(tooLarge());
      else chunks.push(chunk);
    });
    request.on("end", () => resolve(Buffer.concat(chunks.splice(0))));
    request.on("error", () => reject(invalid("The body ended early.")));
  });
}

/** Of a union, the choice that came nearest. */
function complaintOf(issue: z.core.$ZodIssue, within: readonly PropertyKey[] = []): string {
  const path = [...within, ...issue.path];
  const [nearest] =
    issue.code === "invalid_union"
      ? issue.errors.toSorted((one, other) => distance(one) - distance(other))
      : [];
  return nearest?.[0] ? complaintOf(nearest[0], path) : `${path.join(".") || "request"}: ${issue.message}.`;
}

/** `operation` says which kind of request was meant. */
function distance(issues: readonly z.core.$ZodIssue[]): number {
  const fields = issues.flatMap((issue) =>
    issue.code === "unrecognized_keys" ? issue.keys : [issue.path[0]],
  );
  return fields.length + (fields.includes("operation") ? 1000 : 0);
}

function invalid(message: string): SallyportError {
  return new SallyportError("invalid-request", printable(shortened(message, MAX_COMPLAINT_CHARACTERS)));
}
