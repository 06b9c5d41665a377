import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { Hono } from "hono";
import { isLoopback } from "./address.js";
import { type Answering, answer, sendFault } from "./exchange.js";
import type { Metrics } from "./metrics.js";
import { openApiDocument } from "./openapi.js";
import { ROUTES } from "./routes/index.js";

export interface AppOptions extends Answering {
  readonly metrics: Metrics;
  /** Plain HTTP on loopback, with no proxy in front: any other name for it is a web page's. */
  readonly isLocalOnly: boolean;
  /** Why it takes no commands, as a code. */
  obstacle(): Promise<string | null>;
}

export function listenerOf(options: AppOptions): RequestListener {
  const { metrics, obstacle, isLocalOnly } = options;
  const app = new Hono<{ Bindings: HttpBindings }>();
  app.get("/healthz", (context) => context.json({ status: "ok" }));
  app.get("/readyz", async (context) => {
    const cause = await obstacle();
    return cause === null
      ? context.json({ status: "ok" })
      : context.json({ status: "unavailable", cause }, 503);
  });
  app.get("/metrics", async (context) =>
    context.body(await metrics.text(), 200, { "content-type": metrics.type }),
  );
  app.get("/openapi.json", (context) => context.json(openApiDocument()));
  for (const route of ROUTES) {
    app.on(route.method, route.path, async ({ req, env: { incoming: request, outgoing: response } }) => {
      await answer(options, route, { request, response, id: req.param("id") ?? "", query: req.query() });
      metrics.count(route.path, response.statusCode);
      return RESPONSE_ALREADY_SENT;
    });
  }
  const error = { code: "not-found", message: "No route has this method and path. See /openapi.json." };
  app.notFound((context) => context.json({ error }, 404));

  const route = getRequestListener(app.fetch);
  return (request: IncomingMessage, response: ServerResponse) => {
    if (!isFromWebPage(request, isLocalOnly)) return void route(request, response);
    sendFault(response, {
      code: "forbidden",
      message: "The service answers no web page, and no foreign host name.",
    });
    metrics.count("none", response.statusCode);
  };
}

/** A page that rebinds its own name to this address sends no `Origin` with a GET, but does send that name. */
function isFromWebPage({ headers }: IncomingMessage, isLocalOnly: boolean): boolean {
  if (headers.origin !== undefined || (headers["sec-fetch-site"] ?? "none") !== "none") return true;
  return isLocalOnly && !isLoopback((headers.host ?? "localhost").replace(/:\d+$/, ""));
}
