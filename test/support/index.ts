export { currentUser, type Identity, identities, unprivileged } from "./identities.js";
export { installationFor } from "./installation.js";
export { processesWith, sleepersWith, uniqueMarker, whileStopped } from "./processes.js";
export { cliArgv, type Finished, type Running, runCli, runProgram, runScript, scriptValue } from "./run.js";
export { lastingScratch, type Scratch, scratch } from "./scratch.js";
export { waitFor } from "./wait.js";
