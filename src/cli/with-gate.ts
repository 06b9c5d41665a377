import type { Gate, OnAsk } from "../gate/types.js";
import type { CommonOptions } from "./options.js";

export async function withGate<Value>(
  { policy, state, workspace, onAsk }: CommonOptions & { readonly onAsk?: OnAsk | undefined },
  use: (gate: Gate) => Promise<Value>,
): Promise<Value> {
  const { openGate } = await import("../index.js");
  const gate = await openGate({ policy, state, workspace, onAsk });
  try {
    return await use(gate);
  } finally {
    await gate.close();
  }
}
