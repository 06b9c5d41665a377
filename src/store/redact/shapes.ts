import { endOf, matchesFrom, type Span, tailOf } from "./span.js";

/** Each fails within a bounded length or else takes its whole run, which keeps the search linear. */
const TOKEN_SHAPES: readonly RegExp[] = [
  /gh[pousr]_[A-Za-z\d]{30,}|github_pat_\w{30,}/, // GitHub
  /gl(?:pat|rt|dt|ptt)-[\w-]{20,}/, // GitLab
  /npm_[A-Za-z\d]{36,}|pypi-AgE[\w-]{30,}|hf_[A-Za-z\d]{30,}|dckr_pat_[\w-]{20,}/, // registries
  /sk-(?=[\w-]{0,64}[A-Z\d])[\w-]{20,}/, // OpenAI, Anthropic
  /[sr]k_(?:live|test)_[A-Za-z\d]{16,}|whsec_[A-Za-z\d]{24,}/, // Stripe
  /(?:xox[abeprs]|xapp)-\d[A-Za-z\d-]{10,}/, // Slack
  /(?:AKIA|ASIA)[A-Z\d]{16}\b/, // AWS
  /AIza[\w-]{35,}|ya29\.[\w-]{20,}/, // Google
  /hv[sb]\.[\w-]{24,}/, // Vault
  /sallyport_[\da-f]{64}/, // our own service
  /AGE-SECRET-KEY-1[A-Z\d]{58}/,
  /(?<![_-])eyJ[\w-]{8,}\.[\w-]{2,}\.[\w-]*/, // JWT
];
const TOKEN = new RegExp(`(?<![A-Za-z\\d$])(?:${TOKEN_SHAPES.map((shape) => shape.source).join("|")})`, "g");

const LINE_BREAK = String.raw`(?:\s|\\{1,4}[rn]){1,64}`;
const KEY_HEADER = new RegExp(
  `-----BEGIN [A-Z ]{0,32}PRIVATE KEY(?: BLOCK)?-----(?:${LINE_BREAK}(?:Proc-Type|DEK-Info): [\\w,-]{1,128}){0,2}`,
  "g",
);
/** Base64 that is long, or the last before the footer, and has a capital: `reboot` is base64 too. */
const KEY_LINE = new RegExp(
  `${LINE_BREAK}(?=[a-z\\d+/]*[A-Z=])([A-Za-z\\d+/=]{40,}|[A-Za-z\\d+/=]+(?=${LINE_BREAK}(?:-----END |=)))`,
  "y",
);

/** Credentials recognised by their format. */
export function findShapes(text: string): Span[] {
  const keyLines = matchesFrom(KEY_HEADER, text).flatMap((header) =>
    matchesFrom(KEY_LINE, text, endOf(header)),
  );
  return [...findTokens(text), ...keyLines.map((line) => tailOf(line, line[1]))];
}

function findTokens(text: string): Span[] {
  return matchesFrom(TOKEN, text).map((token) => tailOf(token));
}
