import { accessSync, constants } from "node:fs";
import { obstacleToHost } from "../machine/qualify-host.js";
import type { BrokerClient } from "../spawn/broker/client.js";
import { measureHost } from "../view/host/measure.js";
import type { Diagnosis, Examined } from "./types.js";

const SHARE_REMEDY: string =
  "Give both UIDs access to it, through a common group or `setfacl`, and search access to its parents.";

export async function diagnoseBroker(
  { workspace, policy, surveyor }: Examined,
  client: BrokerClient,
): Promise<Diagnosis[]> {
  const inspection = await client.inspect(workspace);
  if ("obstacle" in inspection) {
    return [
      {
        name: "broker",
        status: "problem",
        message: inspection.obstacle.cause,
        remedy: inspection.obstacle.remedy,
      },
    ];
  }
  const current = policy.current().policy;
  const { version, mayRead, mayWrite } = inspection.found;
  const broker = `The broker at ${current.broker?.socket} runs as UID ${current.broker?.uid}, with bubblewrap ${version}.`;
  const needsWrite = surveyor.writableRoots(current).includes(workspace);
  const lacks = [
    ...(mayRead ? [] : ["the broker's UID cannot read it"]),
    ...(mayRead && needsWrite && !mayWrite ? ["the broker's UID cannot write it"] : []),
    ...(mayEnter(workspace) ? [] : ["this UID cannot read it"]),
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
  if (obstacle !== null)
    return { name, status: "unavailable", message: obstacle.cause, remedy: obstacle.remedy };
  const { evidence } = gate.routes.for(input.policy, "host");
  if ("obstacle" in evidence)
    return {
      name,
      status: "unavailable",
      message: evidence.obstacle.cause,
      remedy: evidence.obstacle.remedy,
    };
  const broken = machinery.find((found) => found.name === "broker" && found.status === "problem");
  if (broken !== undefined) return { ...broken, name, status: "unavailable" };
  const as =
    input.policy.broker === null ? "as the caller, unconfined" : "as a UID that cannot write the policy";
  return { name, status: "ok", message: `Commands that a host rule covers run on the host ${as}.` };
}

function mayEnter(folder: string): boolean {
  try {
    accessSync(folder, constants.R_OK | constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
