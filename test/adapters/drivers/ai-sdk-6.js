import * as sdk from "ai-v6";
import { MockLanguageModelV3 } from "ai-v6/test";
import { driverFor } from "./ai-sdk.js";

export const driver = driverFor(sdk, MockLanguageModelV3);
