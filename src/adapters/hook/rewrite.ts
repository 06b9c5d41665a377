import { SallyportError } from "../../errors.js";
import { singleQuoted } from "../../single-quoted.js";

/** Claude Code quotes the line once more, and passes it as one argument, which Linux bounds at 128 KiB. */
const MAX_LINE_BYTES: number = 100 * 1024;

/** These affect a plan and hold no secret. Claude Code's shell has other values than its hooks, which would void a grant. */
const CARRIED_VARIABLES: readonly string[] = [
  ...["PATH", "HOME", "LANG", "LC_ALL", "TZ", "TERM", "COLORTERM"],
  ...["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR"],
];

/** What the host fixed. Every path is absolute, since the shell may be in any folder. */
export interface Setup {
  /** Node and the CLI's script. */
  readonly cli: readonly string[];
  readonly policy: string | undefined;
  readonly state: string;
  readonly workspace: string;
  readonly owner: string;
}

type Flags = Readonly<Record<string, string | number | undefined>>;

/** A line for bash or zsh that calls `sallyport hook STEP`. Every value is one quoted word. */
export function lineFor({ cli, ...fixed }: Setup, step: "exec" | "page", flags: Flags): string {
  const unset = CARRIED_VARIABLES.filter((name) => process.env[name] === undefined);
  const set = CARRIED_VARIABLES.flatMap((name) => {
    const value = process.env[name];
    return value === undefined ? [] : `${name}=${singleQuoted(value)}`;
  });
  const options = Object.entries({ ...fixed, ...flags }).flatMap(([name, value]) =>
    value === undefined ? [] : `--${name}=${singleQuoted(String(value))}`,
  );
  const call = [...set, "exec", ...cli.map(singleQuoted), "hook", step, ...options].join(" ");
  const line = `(${unset.length > 0 ? `unset ${unset.join(" ")}; ` : ""}${call})`;
  if (Buffer.byteLength(line) <= MAX_LINE_BYTES) return line;
  throw new SallyportError(
    "invalid-request",
    `command: too large; once quoted, the limit is ${MAX_LINE_BYTES} bytes.`,
  );
}
