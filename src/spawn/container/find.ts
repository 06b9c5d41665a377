import { delimiter, isAbsolute } from "node:path";
import type { Finding } from "../../machine/inputs.js";
import { isWithinAny } from "../../paths.js";
import { digestOf } from "../../policy/digest.js";
import type { ContainerPolicy, EngineName } from "../../policy/types.js";
import { findHelper } from "../find-helper.js";
import { Container } from "./backend.js";

/** What tells a client where its engine, settings and storage are. No proxy variable is among them. */
const CLIENT_VARIABLE: RegExp =
  /^(HOME|USER|USERPROFILE|APPDATA|SystemRoot|DBUS_SESSION_BUS_ADDRESS|XDG_(RUNTIME_DIR|CONFIG_HOME|DATA_HOME)|CONTAINERS_(STORAGE_)?CONF|CONTAINER_(HOST|CONNECTION|SSHKEY)|DOCKER_(HOST|CONTEXT|CONFIG|CERT_PATH|TLS_VERIFY))$/;

/** `path` is the host's PATH; nothing is taken from the `writable` folders on it. */
export function findContainer(
  policy: ContainerPolicy,
  hostEnv: Readonly<NodeJS.ProcessEnv>,
  writable: readonly string[],
  state: string,
): Finding<Container> {
  const { image, engine: wanted, maps } = policy;
  // The client looks for its runtime on PATH.
  const path = (hostEnv.PATH?.split(delimiter) ?? []).filter(
    (folder) => isAbsolute(folder) && !folder.includes("node_modules") && !isWithinAny(folder, writable),
  );
  const passed = Object.entries(hostEnv).filter(
    (pair): pair is [string, string] => CLIENT_VARIABLE.test(pair[0]) && Boolean(pair[1]),
  );
  const variables = { ...Object.fromEntries(passed), PATH: path.join(delimiter) };
  const names: EngineName[] = wanted !== "auto" ? [wanted] : maps ? ["podman"] : ["podman", "docker"];
  for (const name of names) {
    const program = findHelper(process.platform === "win32" ? `${name}.exe` : name, path, writable);
    if (program !== null)
      return {
        found: new Container({
          engine: { name, program, variables },
          declared: digestOf(policy),
          image,
          maps,
          state,
        }),
      };
  }
  return {
    obstacle: {
      cause: "No container engine was found.",
      remedy: `Install ${names.join(" or ")} on PATH, outside the writable folders.`,
    },
  };
}
