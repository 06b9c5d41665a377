// Prints the policy's JSON Schema. `npm run schema` saves it.
import { policyJsonSchema } from "../dist/policy/json-schema.js";

console.log(JSON.stringify(policyJsonSchema(), null, 2));
