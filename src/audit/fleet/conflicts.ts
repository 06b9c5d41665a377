/** How a gate's journal disagrees with what it has shipped, from record `seq` on. */
export interface Conflict {
  readonly kind: "rewritten" | "cut" | "broken";
  readonly seq: number;
}

export function conflictText({ kind, seq }: Conflict): string {
  switch (kind) {
    case "rewritten":
      return `differs from what was shipped, from record ${seq} on: it was rewritten, or the state folder was restored or copied`;
    case "cut":
      return `lacks the shipped records from ${seq} on: its tail was cut, or the state folder was restored or copied`;
    case "broken":
      return `has a broken chain at record ${seq}: it was rewritten or damaged`;
  }
}
