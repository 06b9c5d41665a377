import { z } from "zod";
import { VERSION } from "../version.js";
import type { Route } from "./route.js";
import { ROUTES } from "./routes/index.js";
import { FAULT } from "./schemas/results.js";

type Schema = z.core.JSONSchema.BaseSchema;

const STRING: Schema = { type: "string" };
let made: object | undefined;

/** OpenAPI 3.1, whose schemas are JSON Schema as zod writes it. */
export function openApiDocument(): object {
  if (made !== undefined) return made;
  const schemas: Record<string, unknown> = {};
  // As input, a body has its dates as text, and an answer may gain fields.
  const schemaOf = (schema: z.ZodType): Schema => {
    const text = JSON.stringify(z.toJSONSchema(z.tuple([schema]), { io: "input" }));
    const { $defs, prefixItems } = JSON.parse(text.replaceAll('"#/$defs/', '"#/components/schemas/'));
    Object.assign(schemas, $defs);
    return prefixItems[0];
  };
  const paths: Record<string, object> = {};
  for (const route of ROUTES)
    paths[route.path.replace(":id", "{id}")] = { [route.method.toLowerCase()]: operationOf(route, schemaOf) };
  made = {
    openapi: "3.1.0",
    info: { title: "Sallyport", version: VERSION },
    security: [{ token: [] }],
    paths,
    components: { schemas, securitySchemes: { token: { type: "http", scheme: "bearer" } } },
  };
  return made;
}

function operationOf(route: Route, schemaOf: (schema: z.ZodType) => Schema): object {
  const { method, path, summary, role, streams, takesKey } = route;
  const input = schemaOf(route.input);
  const content = (schema: Schema, type: string = "application/json"): object => ({ [type]: { schema } });
  const header = (name: string): object => ({ name, in: "header", schema: STRING });
  const query = method === "GET" ? Object.entries(input.properties ?? {}) : [];
  return {
    operationId: path
      .replace(/^\/v1\/|\/:id/g, "")
      .replace(/[/-](.)/g, (_, first: string) => first.toUpperCase()),
    summary,
    "x-role": role,
    parameters: [
      ...(path.includes(":id") ? [{ name: "id", in: "path", required: true, schema: STRING }] : []),
      ...query.map(([name, schema]) => ({ name, in: "query", schema })),
      ...(takesKey ? [header("Idempotency-Key")] : []),
      ...["Call-Id", "Call-Cancelled"].map(header),
    ],
    ...(method === "POST" && { requestBody: { content: content(input) } }),
    responses: {
      200: {
        ...(takesKey && { headers: { "Idempotent-Replayed": { schema: STRING } } }),
        description: streams ? "One frame a line." : "The result.",
        content: content(schemaOf(route.output ?? z.null()), streams && "application/x-ndjson"),
      },
      default: { description: "An error.", content: content(schemaOf(z.object({ error: FAULT }))) },
    },
  };
}
