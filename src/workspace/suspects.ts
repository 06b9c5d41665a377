/** The paths that may have changed, as a tree. The folders on the way to them are looked at too. */
export class Suspects {
  /** All that lies at or beneath this path is suspect. */
  isWhole: boolean;
  readonly children: Map<string, Suspects> = new Map();

  constructor(isWhole: boolean = false) {
    this.isWhole = isWhole;
  }

  get isEmpty(): boolean {
    return !this.isWhole && this.children.size === 0;
  }

  add(path: string, isWhole: boolean = true): void {
    let node: Suspects = this;
    for (const name of path.split("/")) {
      const child = node.children.get(name) ?? new Suspects();
      node.children.set(name, child);
      node = child;
    }
    node.isWhole ||= isWhole;
  }
}

export const EVERYTHING: Suspects = new Suspects(true);
