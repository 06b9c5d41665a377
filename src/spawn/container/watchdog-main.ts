import type { EngineName } from "../../policy/types.js";
import { type Engine, type Label, removeLabelled } from "./engine.js";

const [name, program, label] = process.argv.slice(2) as [EngineName, string, Label];
const engine: Engine = { name, program, variables: process.env as Engine["variables"] };

// What ends the gate's whole service must leave time for this.
for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"]) process.on(signal, () => {});
process.stdin
  .on("error", () => {})
  .on("close", () => void removeLabelled(engine, label))
  .resume();
