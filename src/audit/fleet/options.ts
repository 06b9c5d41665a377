import { orNull } from "../../errors.js";
import { expect } from "../../expect.js";

const MAX_URL_BYTES: number = 8192;
/** An `@` after the host means that a password holds a bare `/`, `?` or `#`. Part of it would pass for the host. */
const URL_FORM: RegExp = /^postgres(ql)?:\/\/[^/?#\s]*([/?][^@#\s]*)?$/;
/** PostgreSQL reads this pattern too. */
export const GATE_NAME: RegExp = /^[A-Za-z0-9][A-Za-z0-9._/-]{0,252}$/;

/** No complaint repeats the text, which may hold a password. */
export function checkUrl(url: unknown, field: string): asserts url is string {
  expect.text(url, field, MAX_URL_BYTES);
  // With a Unix socket there may be a user and no host.
  if (URL_FORM.test(url) && orNull(() => new URL(url.replace("@/", "@socket/"))) !== null) return;
  throw expect.error(
    `${field}: expected a URL such as postgres://user@host/database, with special characters percent-encoded.`,
  );
}

export function checkGateName(name: unknown): asserts name is string | undefined {
  const isName = name === undefined || (typeof name === "string" && GATE_NAME.test(name));
  expect.that(
    isName,
    "gate",
    "up to 253 letters, digits and . _ / -, beginning with a letter or digit",
    name,
  );
}
