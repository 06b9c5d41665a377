import * as sdk from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { driverFor } from "./ai-sdk.js";

export const driver = driverFor(sdk, MockLanguageModelV4);
