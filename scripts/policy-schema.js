// Prints the policy's JSON Schema. `npm run schema` saves it.
// It accepts every valid policy; loading checks more than it can say.
import { jsonSchemaOf } from "../dist/policy/fields.js";
import { policySchema } from "../dist/policy/schema.js";

const heading = { $schema: "http://json-schema.org/draft-07/schema#", title: "Sallyport policy" };
console.log(JSON.stringify({ ...heading, ...jsonSchemaOf(policySchema) }, null, 2));
