import { readFileSync } from "node:fs";
import { join } from "node:path";
import { installationFor, scriptValue } from "../support/index.js";

// "?" lets strace pass over a call that this architecture lacks.
const EFFECTS =
  "?fork,?vfork,clone,?clone3,execve,execveat,unshare,setns,mount,socket,connect,kill,pidfd_send_signal";

/** Runs a script under strace. `effects[name]` lists the calls made between `mark(name)` and the next mark. */
export async function traced(where, source) {
  const log = join(where.root, "trace");
  const strace = ["strace", "-f", "-qq", "-s4096", "-o", log, "-e", `trace=${EFFECTS},?access,faccessat`];
  // Settled first, so that it is not looked for under strace.
  installationFor(where.identity);
  const identity = { ...where.identity, prefix: [...where.identity.prefix, ...strace] };
  const mark = `const mark = (name) => fs.existsSync(outside + "/mark/" + name);`;
  const value = await scriptValue({ ...where, identity }, `${mark}\n${source}`);

  const effects = {};
  let current = [];
  for (const line of readFileSync(log, "utf8").split("\n")) {
    const [, call] = /^\d+ +(\w+)\(/.exec(line) ?? [];
    if (call === undefined || line.includes("CLONE_THREAD")) continue;
    if (!call.includes("access")) current.push(call);
    else if (line.includes(`"${where.outside}/mark/`)) {
      current = [];
      effects[/\/mark\/([\w-]+)"/.exec(line)[1]] = current;
    }
  }
  return { value, effects };
}
