import { z } from "zod";

/** A schema for each field of `Value`, so that the compiler asks for every field that the library gains. */
export type Shape<Value> = { readonly [Field in keyof Value]-?: z.ZodType<Value[Field]> };

/** What a client sends. A misspelt `timeoutMs` must not mean no timeout, so an unknown field is refused. */
export function sent<Value>(shape: Shape<Value>): z.ZodType<Value> {
  return z.strictObject(shape as z.ZodRawShape) as z.ZodType<unknown> as z.ZodType<Value>;
}

/** What the service answers, under the name that it has in the OpenAPI document. */
export function answered<Value>(id: string, shape: Shape<Value>): z.ZodType<Value> {
  return z.object(shape as z.ZodRawShape).meta({ id }) as z.ZodType<unknown> as z.ZodType<Value>;
}

/** One of a list that a later release may lengthen. */
export function word<Word extends string>(): z.ZodType<Word> {
  return z.string() as z.ZodType<unknown> as z.ZodType<Word>;
}

export const TEXT: z.ZodType<string | undefined> = z.string().optional();
export const TEXTS: z.ZodType<string[] | undefined> = z.array(z.string()).optional();
export const COUNT: z.ZodType<number | undefined> = z.int().optional();
export const FLAG: z.ZodType<boolean | undefined> = z.boolean().optional();
/** zod's own check overflows the stack on megabytes. */
export const BASE64: z.ZodType<string | undefined> = z
  .string()
  .refine((text) => Buffer.from(text, "base64").toString("base64") === text, "expected base64, with padding")
  .meta({ contentEncoding: "base64" })
  .optional();
