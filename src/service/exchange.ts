import type { IncomingMessage, ServerResponse } from "node:http";
import { orNull, SallyportError } from "../errors.js";
import { OpenGate } from "../gate/gate.js";
import { CLIENT_STATUS, faultFor, requireApprover, serialise } from "./access.js";
import { Call } from "./calls.js";
import type { Fault } from "./frames.js";
import { checked, headerOf, readJson } from "./input.js";
import type { Route, Shared } from "./route.js";
import { FrameStream } from "./stream.js";
import type { Token, Tokens } from "./tokens.js";

export interface Answering extends Shared {
  readonly tokens: Tokens;
  log(line: string): void;
}

export interface Asked {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly id: string;
  readonly query: Readonly<Record<string, string>>;
}

/** Every step of a request to a route, in order. The body is read only after the token and its role are checked. */
export async function answer(
  service: Answering,
  route: Route,
  { request, response, id, query }: Asked,
): Promise<void> {
  const { context, calls, launches, tokens, log } = service;
  const secret = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? "")?.[1] ?? "";
  const cleanUps: (() => void)[] = [];
  let known: Token | null = null;
  try {
    const token = tokens.find(secret);
    if (token === null)
      throw new SallyportError("unauthorized", "The bearer token is missing, unknown or revoked.");
    known = token;
    if (route.role === "approver") requireApprover(token, "This route");

    const key = route.takesKey ? headerOf(request, "Idempotency-Key") : undefined;
    const call = new Call(response);
    cleanUps.push(calls.name(token, call, [call.id, headerOf(request, "Call-Id") ?? call.id]));
    if (headerOf(request, "Call-Cancelled") === "true") call.cancel();
    const input = checked(route.input, route.method === "GET" ? query : await readJson(request));
    // Its client has been told that it was too slow.
    if (!request.socket.writable) return;

    const stream = new FrameStream(response, {
      call,
      serialise: (frame) => serialise(token, frame),
      isAllowed: () => orNull(() => tokens.find(secret)) !== null,
    });
    if (route.streams) cleanUps.push(stream.keepAlive());
    const markReplayed = (): void =>
      void (response.headersSent || response.setHeader("idempotent-replayed", "true"));
    const gate = new OpenGate(context, token.name);
    const exchange = {
      context,
      calls,
      launches,
      gate,
      token,
      path: route.path,
      id,
      key,
      call,
      stream,
      markReplayed,
    };
    const value = await route.handle(input, exchange);
    if (route.streams) response.end();
    else sendJson(response, 200, serialise(token, value));
  } catch (error) {
    sendFault(response, faultFor(known, error, log));
  } finally {
    for (const cleanUp of cleanUps) cleanUp();
  }
}

export function sendFault(response: ServerResponse, error: Fault): void {
  if (response.writableEnded) return;
  if (response.headersSent) return void response.end(`${JSON.stringify({ type: "error", error })}\n`);
  if (error.code === "unauthorized") response.setHeader("www-authenticate", "Bearer");
  sendJson(response, CLIENT_STATUS[error.code] ?? 500, JSON.stringify({ error }));
}

export function sendJson(response: ServerResponse, status: number, text: string): void {
  const body = `${text}\n`;
  const headers = {
    "content-type": "application/json",
    "content-length": Buffer.byteLength(body),
    "cache-control": "no-store",
  };
  response.writeHead(status, headers).end(body);
}
