import type { Finding } from "../machine/inputs.js";

/** What a backend that keeps no instances says of them. */
export abstract class LoneBackend {
  readonly helpers: readonly string[] = [];

  async testIsolation(): Promise<Finding<"passed">> {
    return {
      obstacle: {
        cause: "This backend cannot keep an instance for commands to share.",
        remedy: "Queue requests with `wait`, give each an owner of its own, or use the bubblewrap backend.",
      },
    };
  }

  prove(): null {
    return null;
  }

  foldersOf(): null {
    return null;
  }

  async release(): Promise<void> {}

  async close(): Promise<void> {}
}
