import type { ContainerEvidence } from "../../machine/inputs.js";
import type { ContainerPolicy } from "../../policy/types.js";
import type { Engine } from "./engine.js";

export interface Settings extends Pick<ContainerPolicy, "image" | "maps"> {
  readonly engine: Engine;
  /** The digest of the policy's `[container]`. */
  readonly declared: string;
  /** The folder under which instances and entries keep their files. */
  readonly state: string;
}

/** The settings, with what the probe made of them. */
export interface Setup extends Settings {
  readonly probed: ContainerEvidence;
}
