import { join, resolve } from "node:path";
import { defaultStateFolder, openStateFolder } from "../store/folder.js";

export function tokensFolder({
  tokens,
  state,
}: {
  readonly tokens?: string;
  readonly state?: string;
}): string {
  return tokens === undefined
    ? join(openStateFolder(state ?? defaultStateFolder()), "tokens")
    : resolve(tokens);
}
