import { constants } from "node:fs";
import type { Finding } from "../machine/inputs.js";
import { obstacleToHost } from "../machine/qualify-host.js";
import type { Inspection } from "../spawn/backend.js";
import { mayAccess } from "../spawn/may-access.js";
import { measureHost } from "../view/host/measure.js";
import { obstructed } from "./diagnosis.js";
import type { Diagnosis, Examined } from "./types.js";

const SHARE_REMEDY: string =
  "Give both UIDs access to it, through a common group or `setfacl`, and search access to its parents.";

export function diagnoseBroker(
  { workspace, policy, surveyor }: Examined,
  inspection: Finding<Inspection>,
): Diagnosis[] {
  if ("obstacle" in inspection) return [obstructed("broker", "problem", inspection.obstacle)];
  const current = policy.current().policy;
  const { version, mayRead, mayWrite } = inspection.found;
  const broker = `The broker at ${current.broker?.socket} runs as UID ${current.broker?.uid}, with bubblewrap ${version}.`;
  const needsWrite = surveyor.writableRoots(current).includes(workspace);
  const lacks = [
    ...(mayRead ? [] : ["the broker's UID cannot read it"]),
    ...(mayRead && needsWrite && !mayWrite ? ["the broker's UID cannot write it"] : []),
    ...(mayAccess(workspace, constants.R_OK | constants.X_OK) ? [] : ["this UID cannot read it"]),
  ];
  return [
    { name: "broker", status: "ok", message: broker },
    lacks.length === 0
      ? { name: "workspace", status: "ok", message: "Both UIDs can use the workspace." }
      : {
          name: "workspace",
          status: "problem",
          message: `The workspace is not usable: ${lacks.join(", and ")}.`,
          remedy: SHARE_REMEDY,
        },
  ];
}

export function diagnoseHost(gate: Examined, machinery: readonly Diagnosis[]): Diagnosis {
  const name = "host-native";
  const input = { policy: gate.policy.current().policy, request: { uid: gate.uid, target: "host" } } as const;
  const obstacle = obstacleToHost(input, { host: measureHost(gate, input) });
  if (obstacle !== null) return obstructed(name, "unavailable", obstacle);
  const { evidence } = gate.routes.for(input.policy, "host");
  if ("obstacle" in evidence) return obstructed(name, "unavailable", evidence.obstacle);
  const broken = machinery.find((found) => found.name === "broker" && found.status === "problem");
  if (broken !== undefined) return { ...broken, name, status: "unavailable" };
  const as =
    input.policy.broker === null ? "as the caller, unconfined" : "as a UID that cannot write the policy";
  return { name, status: "ok", message: `Commands that a host rule covers run on the host ${as}.` };
}
