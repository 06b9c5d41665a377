import { isSecretName } from "./secret-name.js";
import { endOf, GAP, INERT, matchesFrom, QUOTE, type Span, tailOf, WORD_BREAK } from "./span.js";
import { valueAt, valuesAfter } from "./value.js";

const NAME = String.raw`(?<![\w.-])([\w.-]{1,256})`;
const SCHEME = "(?:(?:Bearer|Basic|Token|Bot|ApiKey|Negotiate|NTLM|OAuth) {1,8})?";

/** Each captures a name and ends where its value begins. */
const NAMED: readonly RegExp[] = [
  // NAME=value, --name=value, ?name=value
  new RegExp(`${NAME}=(?!=)(?:${QUOTE}(?=Bearer |Basic ))?${SCHEME}`, "g"),
  // --name value
  new RegExp(String.raw`(?<![^\s\0'"])(-[\w.-]{1,256})${GAP}`, "g"),
  // aws configure set name value
  new RegExp(String.raw`\bconfig(?:ure)?${GAP}set${GAP}([\w./:@-]{1,256})${GAP}`, "g"),
  // "name": "value"
  new RegExp(
    String.raw`['"]${NAME}${QUOTE} {0,8}:\s{0,8}(?=${QUOTE})(?:${QUOTE}(?=Bearer |Basic |token ))?${SCHEME}`,
    "gi",
  ),
  // Header-Name: value. Other names are left, because "auth: fix the login" is prose.
  new RegExp(String.raw`(?<![\w$.{/-])(authorization|apikey|\w{1,64}-[\w-]{1,64}):[ \t]{0,8}${SCHEME}`, "gi"),
];

/** Names that mean a credential only in a URL. */
const QUERY_PARAMETER = /[?&](?:key|sig|(?:x-amz-|x-goog-)?signature|pwd)=/gi;

const COOKIE_HEADER = /\bcookie:[ \t]{0,8}(?=[\w.-]{1,256}=)/gi;
const COOKIE = new RegExp(String.raw`(?:; ?)?[\w.-]{1,256}=(${INERT}*)`, "y");

/** Ends where the user name begins. A slash ends the look ahead, so no two of them cover the same text. */
const URL_WITH_USER = /:\/\/(?=([^\s\0/?#'"]{1,4096})@)/g;
const SHORTEST_TOKEN_AS_USER = 16;

/** One of the assignments with which a script begins, and what parts it from the next. */
const LEADING_ASSIGNMENT = new RegExp(
  String.raw`(?:export )?(\w{1,256})=(?:'([^']*)'|"([^"$\x60\\]*)"|${INERT}*)(?:(?:[ \t\n;]|&&){1,64}|$)`,
  "y",
);

/** Credentials recognised by the label before them. */
export function findLabelled(text: string): Span[] {
  return [
    ...NAMED.flatMap((label) => valuesAfter(label, text, isSecretName)),
    ...valuesAfter(QUERY_PARAMETER, text),
    ...findCookies(text),
    ...matchesFrom(URL_WITH_USER, text).flatMap((url) => findUserinfo(endOf(url), url[1] ?? "")),
    ...findLeadingAssignments(text),
  ];
}

function findCookies(text: string): Span[] {
  const values: Span[] = [];
  for (const header of matchesFrom(COOKIE_HEADER, text)) {
    if (header.index < (values.at(-1)?.end ?? 0)) continue;
    for (const cookie of matchesFrom(COOKIE, text, endOf(header))) values.push(tailOf(cookie, cookie[1]));
  }
  return values;
}

function findUserinfo(start: number, userinfo: string): Span[] {
  const colon = userinfo.indexOf(":");
  const user = colon < 0 ? userinfo : userinfo.slice(0, colon);
  const spans = [
    user.length >= SHORTEST_TOKEN_AS_USER ? valueAt(user, 0) : undefined,
    colon < 0 ? undefined : valueAt(userinfo, colon + 1),
  ];
  return spans.flatMap((span) => (span ? { start: start + span.start, end: start + span.end } : []));
}

/** Before a script's first command, a quoted value is surely data, so all of its words can go. */
function findLeadingAssignments(text: string): Span[] {
  const values: Span[] = [];
  let offset = 0;
  for (const script of text.split(WORD_BREAK)) {
    for (const assignment of matchesFrom(LEADING_ASSIGNMENT, script)) {
      const [whole, name = "", singleQuoted, doubleQuoted] = assignment;
      const value = singleQuoted ?? doubleQuoted;
      const start = offset + assignment.index + whole.indexOf("=") + "='".length;
      if (value && isSecretName(name)) values.push({ start, end: start + value.length });
    }
    offset += script.length + WORD_BREAK.length;
  }
  return values;
}
