import { delimiter, isAbsolute } from "node:path";
import type { Finding } from "../../machine/inputs.js";
import { isWithinAny } from "../../paths.js";
import { IS_WINDOWS } from "../../platform.js";
import { digestOf } from "../../policy/digest.js";
import type { ContainerPolicy, EngineName } from "../../policy/types.js";
import { findHelper } from "../find-helper.js";
import { Container } from "./backend.js";

/** What tells a client where its engine, settings and storage are. No proxy variable is among them. */
const CLIENT_VARIABLE: RegExp =
  /^(HOME|USER|USERPROFILE|APPDATA|LOCALAPPDATA|PROGRAMDATA|SYSTEMROOT|DBUS_SESSION_BUS_ADDRESS|XDG_(RUNTIME_DIR|CONFIG_HOME|DATA_HOME)|CONTAINERS_(STORAGE_)?CONF|CONTAINER_(HOST|CONNECTION|SSHKEY)|DOCKER_(HOST|CONTEXT|CONFIG|CERT_PATH|TLS_VERIFY))$/;

export function findContainer(
  policy: ContainerPolicy,
  hostEnv: Readonly<NodeJS.ProcessEnv>,
  writable: readonly string[],
  state: string,
): Finding<Container> {
  const { image, engine: wanted, maps } = policy;
  // A copy of the environment tells `Path` from `PATH`, which Windows does not.
  const host = Object.fromEntries(
    Object.entries(hostEnv).map(([name, value]) => [IS_WINDOWS ? name.toUpperCase() : name, value]),
  );
  // The client looks for its runtime on PATH.
  const path = (host.PATH?.split(delimiter) ?? []).filter(
    (folder) => isAbsolute(folder) && !folder.includes("node_modules") && !isWithinAny(folder, writable),
  );
  const passed = Object.entries(host).filter(
    (pair): pair is [string, string] => CLIENT_VARIABLE.test(pair[0]) && Boolean(pair[1]),
  );
  const variables = { ...Object.fromEntries(passed), PATH: path.join(delimiter) };
  const names: EngineName[] = wanted !== "auto" ? [wanted] : maps ? ["podman"] : ["podman", "docker"];
  for (const name of names) {
    const program = findHelper(IS_WINDOWS ? `${name}.exe` : name, path, writable);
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
      remedy: IS_WINDOWS
        ? "Run Sallyport in WSL: even with an engine, no Windows folder is mapped into a container."
        : `Install ${names.join(" or ")} on PATH, outside the writable folders.`,
    },
  };
}
