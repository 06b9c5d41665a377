import { SallyportError } from "../../errors.js";
import type { TerminalSize } from "../../machine/inputs.js";
import type { Store } from "../../store/store.js";
import type { Runtime } from "../runtime.js";
import { requireJob } from "./results.js";

const POLL_MS: number = 50;

export function resizeJob(
  { store }: Runtime,
  id: string,
  workspace: string | null,
  pty: TerminalSize,
): Promise<void> {
  return store.database.locked("NORMAL", () => {
    const { description } = requireJob(store, id, workspace);
    if (!description.pty) throw new SallyportError("invalid-request", `Job ${id} has no terminal.`);
    store.jobs.describe(id, { ...description, pty });
  });
}

/** For the keeper. The kernel signals the command only when the size really changes. Returns what stops it. */
export function followSize(store: Store, id: string, resize: (size: TerminalSize) => void): () => void {
  const look = async (): Promise<void> => {
    const size = (await store.database.reading(() => store.jobs.find(id)))?.description.pty;
    if (size) resize(size);
  };
  const timer = setInterval(() => look().catch(() => {}), POLL_MS);
  return () => clearInterval(timer);
}
