import type { Plan } from "../../machine/plan.js";
import { SANDBOX_ROOT } from "../layout.js";
import { PROXY_VARIABLES } from "./arguments.js";

export const READY_MARK: string = "\nsallyport-ready\n";
export const REPORT_FILE: string = `${SANDBOX_ROOT}/report`;

/**
 * The container's first process, for any POSIX shell. It describes its mounts and the paths in its arguments,
 * then waits for one line that says what to run. If the gate dies first, nothing runs.
 *
 * Only a command in the background lets a trap run. Without `set -m`, which only bash grants with no terminal,
 * it would start with INT and QUIT ignored. The shell's own remarks on it go nowhere.
 */
export const INIT: string = `
nl='
'
cat /proc/self/mountinfo && echo && { [ $# = 0 ] || stat -c %d:%i -- "$@"; } || exit 125
exec 5>${REPORT_FILE}
printf '${READY_MARK.replaceAll("\n", "\\n")}'
IFS= read -r order || exit 125
exec 3<&0 4>&2 2>/dev/null
count() {
  left=0
  for file in /proc/[0-9]*/status; do
    while read -r key value _; do
      [ "$key" = State: ] || continue
      [ "$value" = Z ] || [ "$file" = /proc/1/status ] || left=$((left + 1))
      break
    done <"$file"
  done
}
ending= woken=
trap 'ending=1 woken=1; kill -TERM -1' TERM
[ -z "$BASH_VERSION" ] || set -m
(eval "$order") <&3 2>&4 3<&- 4>&- 5>&- &
command=$!
set +m
exec <&- 3<&-
while wait "$command"; code=$?; [ -n "$woken" ] && [ "$code" -gt 128 ]; do woken=; done
while count; [ -n "$ending" ] && [ "$left" != 0 ]; do sleep 0.1 || sleep 1; done
echo "$code $left" >&5
exit "$code"`;

/** A shell will not export these as given. Any other stays out of every process's arguments. */
const SHELLS_OWN: RegExp = /^(BASH\w*|E?UID|PPID|SHELLOPTS|GROUPS|S?RANDOM|SECONDS|LINENO|OPTIND|_)$|^\d|\W/;

export interface Command extends Pick<Plan, "cwd" | "environment" | "limits"> {
  readonly argv: readonly string[];
}

/** The line that releases a command. It travels on stdin, so that `inspect` shows none of it. */
export function commandLine({ cwd, environment, limits, argv }: Command): string {
  const variables = Object.entries(environment);
  const assignments = (isOwn: boolean): string[] =>
    variables.filter(([name]) => SHELLS_OWN.test(name) === isOwn).map((pair) => quote(pair.join("=")));
  const { cpuSeconds, fileSizeBytes, openFiles } = limits;
  const [exported, awkward] = [assignments(false), assignments(true)];
  const lead = awkward.length === 0 ? [] : ["/usr/bin/env", ...awkward];
  if (lead.length > 0 && argv[0]?.includes("="))
    throw new Error("its program's name would be read as a variable");
  const steps = [
    `cd ${quote(cwd)}`,
    `unset OLDPWD container ${PROXY_VARIABLES.join(" ")}`,
    ...(environment.TERM === undefined ? ["unset TERM"] : []),
    // SIGXCPU comes first, and names the cause. It would leave a core file in the workspace, as SIGXFSZ would.
    ...(cpuSeconds === undefined ? [] : [`ulimit -t ${cpuSeconds + 1}`, `ulimit -S -t ${cpuSeconds}`]),
    ...((cpuSeconds ?? fileSizeBytes) === undefined ? [] : ["ulimit -c 0"]),
    ...(openFiles === undefined
      ? []
      : [`{ [ "$(ulimit -n)" -le ${openFiles} ] || ulimit -n ${openFiles}; }`]),
    ...(exported.length === 0 ? [] : [`export ${exported.join(" ")}`]),
    `exec ${[...lead, ...argv.map(quote)].join(" ")}`,
  ];
  return `${steps.join(" && ")}\n`;
}

function quote(word: string): string {
  return `'${word.replaceAll("'", "'\\''").replaceAll("\n", `'"$nl"'`)}'`;
}
