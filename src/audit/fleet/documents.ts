/** A policy revision or a view, which records name by its digest. */
export interface DocumentName {
  readonly kind: "policy" | "view";
  readonly digest: string;
}

/** A command's own text cannot match, since JSON escapes its quotes. */
const NAMED: RegExp = /"policyDigest":"([0-9a-f]{64})"|"view":\{"found":"([0-9a-f]{64})"/g;
/** Its own policy, that of its owner's instance, and its view. */
const MAX_NAMED: number = 8;

/** What a decision's body names. This is much cheaper than parsing it. */
export function documentsNamed(body: string): DocumentName[] {
  if (!body.includes('"kind":"decision"')) return [];
  return Array.from(
    body.matchAll(NAMED),
    ([, policy, view = ""]): DocumentName =>
      policy === undefined ? { kind: "view", digest: view } : { kind: "policy", digest: policy },
  ).slice(0, MAX_NAMED);
}

export function keyOf({ kind, digest }: DocumentName): string {
  return `${kind} ${digest}`;
}
