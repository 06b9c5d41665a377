import { jsonSchemaOf } from "./fields.js";
import { policySchema } from "./schema.js";

/** What policy.schema.json holds. It accepts every valid policy; loading checks more than it can say. */
export function policyJsonSchema(): object {
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "Sallyport policy",
    ...jsonSchemaOf(policySchema),
  };
}
