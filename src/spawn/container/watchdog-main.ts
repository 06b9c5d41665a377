// The container backend's watchdog. A gate or a keeper starts it before its first container. It holds the lease
// and a pipe from its parent. When the pipe closes, it removes that parent's containers and exits.
import type { EngineName } from "../../policy/types.js";
import { type Engine, type Label, removeLabelled } from "./engine.js";

const [name, program, label] = process.argv.slice(2) as [EngineName, string, Label];
const engine: Engine = { name, program, variables: process.env as Engine["variables"] };

// A service manager sends these to the gate and to us at once.
for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"]) process.on(signal, () => {});
process.stdin
  .on("error", () => {})
  .on("close", () => void removeLabelled(engine, label))
  .resume();
