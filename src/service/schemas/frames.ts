import { z } from "zod";
import { EVENT_NAMES } from "../frames.js";
import { FAULT, GAP, RUN_RESULT } from "./results.js";

function frames(id: string, shapes: Record<string, z.ZodRawShape>): z.ZodType {
  const all = Object.entries({ ...shapes, error: { error: FAULT } });
  return z.union(all.map(([type, shape]) => z.object({ type: z.literal(type), ...shape }))).meta({ id });
}

const OUTPUT: z.ZodRawShape = { base64: z.string().meta({ contentEncoding: "base64" }) };

export const START_FRAME: z.ZodType = frames("StartFrame", {
  started: { id: z.string(), stdin: z.boolean(), job: RUN_RESULT.optional() },
  stdout: OUTPUT,
  stderr: OUTPUT,
  result: { result: RUN_RESULT },
});

export const FOLLOW_FRAME: z.ZodType = frames("FollowFrame", { stdout: OUTPUT, gap: { gap: GAP }, end: {} });

export const EVENT_FRAME: z.ZodType = frames("EventFrame", {
  listening: {},
  event: { name: z.enum(EVENT_NAMES), event: z.looseObject({ id: z.string() }) },
});
