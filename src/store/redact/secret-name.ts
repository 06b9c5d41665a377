const LONGEST_NAME = 256;

/** Turns away most names before they are split into words. */
const HINT = /token|secret|pass|pwd|key|credential|auth|cookie|jwt|pat|dsn/i;

const SECRET_WORD =
  /(?:token|secret|passw(?:or)?d|passphrase|credentials?|authorization|cookie)\d*(?:_|$)|(?:^|_)secrets(?:_|$)/;
const SECRET_KEY =
  /(?:api|access|secret|private|signing|encryption|license|master|account|subscription|auth|app|deploy)_?key(?:_|$)/;
const SECRET_ENDING = /(?:^|_)(?:(?:ssh|store|key)?pass|auth|jwt)$|._(?:pwd|pat|dsn)$/;
/** In `STRIPE_KEY` it is a credential; in `sort_key` or `--cache-key` it seldom is. */
const KEY_VARIABLE = /(?<!PUBLIC|SORT|CACHE|PRIMARY|PARTITION)_KEY$/;

/** `TOKEN_FILE`, `credential.helper` and `--no-password` speak of a secret without holding one. */
const ABOUT_A_SECRET =
  /^_*(?:no|ask|use|with|show)_|_(?:file|path|dir|fd|stdin|helper|command|cmd|process|env|name|type|url|limit|count|ttl|key_id)$/;

/** Whether a variable, flag, header or JSON key of this name is likely to hold a credential. */
export function isSecretName(name: string): boolean {
  const ending = name.slice(-LONGEST_NAME);
  if (!HINT.test(ending)) return false;
  const words = ending.replace(/(?<=[a-z\d])(?=[A-Z])|[.-]/g, "_").toLowerCase();
  if (ABOUT_A_SECRET.test(words)) return false;
  return (
    SECRET_WORD.test(words) ||
    SECRET_KEY.test(words) ||
    SECRET_ENDING.test(words) ||
    KEY_VARIABLE.test(ending)
  );
}
