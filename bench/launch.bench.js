// What a launch costs from a small host process. gate.run includes its journal writes.
import { target } from "./support/harness.js";
import { measureLaunchers } from "./support/launchers.js";

const ms = await measureLaunchers();
target("gate.run / bubblewrap", ms["gate.run"] / ms.bubblewrap, { atMost: 1 });
for (const other of ["sandbox-runtime", "codex sandbox"])
  target(`${other} / gate.run`, ms[other] / ms["gate.run"], { atLeast: 4 });
