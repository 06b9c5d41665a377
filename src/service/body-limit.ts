import { SallyportError } from "../errors.js";

export const MAX_BODY_BYTES: number = 32 * 1024 * 1024;

export function tooLarge(): SallyportError {
  return new SallyportError("too-large", `The body is over the limit of ${MAX_BODY_BYTES} bytes.`);
}
