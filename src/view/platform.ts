import type { ContainerEvidence, ParsedRequest } from "../machine/inputs.js";
import { IS_WINDOWS } from "../platform.js";
import type { Policy } from "../policy/types.js";
import type { Draft } from "./draft.js";
import { drawSurvey } from "./draw.js";
import { drawContainer } from "./draw-container.js";
import { drawHost } from "./draw-host.js";
import { WINDOWS } from "./draw-windows.js";
import type { Survey } from "./survey.js";

/** How an operating system names files and finds programs. */
export interface Platform {
  drawSandbox(
    draft: Draft,
    helpers: readonly string[],
    policy: Policy,
    container?: ContainerEvidence,
  ): Survey;
  drawHost(draft: Draft, writable: readonly string[]): Survey;
  /** What a request for the host must record, so that it is judged by the same name rules on replay. */
  readonly hostRequest: Pick<ParsedRequest, "windows">;
}

const POSIX: Platform = {
  drawSandbox: (draft, helpers, policy, container) =>
    container ? drawContainer(draft, helpers, policy, container) : drawSurvey(draft, helpers),
  drawHost,
  hostRequest: {},
};

export const PLATFORM: Platform = IS_WINDOWS ? WINDOWS : POSIX;
