import type { Backend } from "./backend.js";
import { BrokerClient } from "./broker/client.js";
import { Bubblewrap } from "./bubblewrap/backend.js";
import { Container } from "./container/backend.js";
import { HostBackend } from "./host/backend.js";
import { Landlock } from "./landlock/backend.js";
import { WindowsHost } from "./windows/backend.js";

/** `spec` comes from the state folder or from the gate, and so is trusted. */
export function reviveBackend(spec: string): Backend {
  const { kind, ...settings } = JSON.parse(spec);
  if (kind === "bubblewrap") return new Bubblewrap(settings);
  if (kind === "broker") return new BrokerClient(settings);
  if (kind === "landlock") return new Landlock(settings);
  if (kind === "container") return new Container(settings);
  if (kind === "windows") return new WindowsHost();
  if (kind === "host") return new HostBackend();
  throw new Error(`There is no backend of the kind ${kind}.`);
}

export function kindOf({ spec }: Backend): string {
  return JSON.parse(spec).kind;
}
