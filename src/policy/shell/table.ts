/** How a program's leading options are read. Each list is separated by spaces. */
export interface Grammar {
  /** `wrapper` and `elevator` run their operands as a command. `subcommands` has options before one. */
  readonly kind: "wrapper" | "elevator" | "shell" | "subcommands";
  /** Harmless options without a value. */
  readonly flags?: string;
  /** Harmless options with a value. */
  readonly values?: string;
  /** Options whose value is the folder to work in. */
  readonly folders?: string;
  /** Options, without and with a value, that no allow covers. */
  readonly riskyFlags?: string;
  readonly riskyValues?: string;
  /** Options with which no command is run. */
  readonly queries?: string;
  /** How many operands come before the command. */
  readonly operands?: number;
  /** NAME=value may come before the command. */
  readonly assigns?: boolean;
}

const SHELL: Grammar = {
  kind: "shell",
  flags: "-c -e -u -x -v -l -f -n -s --login --norc --noprofile",
  values: "-o",
  riskyValues: "--rcfile --init-file -O",
  riskyFlags: "-i -a -k --posix",
  queries: "--version --help",
};

/** All that is known about particular programs. An option that is not listed is never taken as harmless. */
export const PROGRAMS: ReadonlyMap<string, Grammar> = new Map(
  Object.entries<Grammar>({
    builtin: { kind: "wrapper" },
    busybox: { kind: "wrapper" },
    command: { kind: "wrapper", riskyFlags: "-p", queries: "-v -V" },
    doas: { kind: "elevator", flags: "-n", values: "-u" },
    env: {
      kind: "wrapper",
      flags: "-v -0",
      folders: "-C --chdir",
      riskyFlags: "- -i --ignore-environment",
      riskyValues: "-u --unset -a --argv0 -S --split-string",
      assigns: true,
    },
    exec: { kind: "wrapper", riskyFlags: "-c -l", riskyValues: "-a" },
    ionice: { kind: "wrapper", flags: "-t", values: "-c -n --class --classdata" },
    nice: { kind: "wrapper", flags: "-0 -1 -2 -3 -4 -5 -6 -7 -8 -9", values: "-n --adjustment" },
    nohup: { kind: "wrapper" },
    setsid: { kind: "wrapper", flags: "-c -f -w --ctty --fork --wait" },
    stdbuf: { kind: "wrapper", values: "-i -o -e --input --output --error" },
    sudo: {
      kind: "elevator",
      flags: "-n -E -H -S -k -b --non-interactive",
      values: "-u -g -p --user --group",
      folders: "-D --chdir",
      assigns: true,
    },
    time: {
      kind: "wrapper",
      flags: "-p -v -q --verbose",
      values: "-f --format",
      riskyFlags: "-a",
      riskyValues: "-o --output",
    },
    timeout: {
      kind: "wrapper",
      flags: "-v --verbose --foreground --preserve-status",
      values: "-k -s --kill-after --signal",
      operands: 1,
    },
    xargs: {
      kind: "wrapper",
      flags: "-0 -r -t -x -i --null --no-run-if-empty --verbose --replace",
      values: "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars",
    },
    bash: SHELL,
    sh: SHELL,
    dash: SHELL,
    ash: SHELL,
    ksh: SHELL,
    zsh: SHELL,
    cargo: {
      kind: "subcommands",
      flags: "-q -v --quiet --verbose --locked --offline --frozen",
      values: "--color",
      folders: "-C",
      riskyValues: "--config -Z",
    },
    docker: {
      kind: "subcommands",
      flags: "-D --debug",
      values: "-l --log-level",
      riskyValues: "-H --host -c --context --config",
    },
    gh: { kind: "subcommands", values: "-R --repo" },
    git: {
      kind: "subcommands",
      flags: "-P --no-pager --no-optional-locks --literal-pathspecs --no-replace-objects",
      folders: "-C",
      riskyFlags: "-p --paginate --bare --exec-path",
      riskyValues: "-c --config-env --git-dir --work-tree --namespace",
    },
    go: { kind: "subcommands", folders: "-C" },
    kubectl: {
      kind: "subcommands",
      values: "-n --namespace",
      riskyValues: "--context --kubeconfig -s --server",
    },
    make: {
      kind: "subcommands",
      flags: "-s -k --silent --no-print-directory",
      folders: "-C --directory",
      riskyValues: "-f --file",
    },
    npm: {
      kind: "subcommands",
      flags: "-s -q --silent --quiet --workspaces",
      values: "-w --workspace --loglevel",
      folders: "-C --prefix",
      riskyFlags: "-g --global",
      riskyValues: "--registry --userconfig",
    },
    pnpm: {
      kind: "subcommands",
      flags: "-r -s -w --recursive --silent",
      values: "-F --filter",
      folders: "-C --dir",
    },
    yarn: { kind: "subcommands", flags: "-s --silent", folders: "--cwd" },
  }),
);
