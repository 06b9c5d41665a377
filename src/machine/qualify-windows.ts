import type { Evidence, Executable, Obstacle, ParsedRequest } from "./inputs.js";

/** Inside quotes, cmd still ends a word, expands a variable or ends the line at these. No escape is safe in every script. */
const UNSAFE_FOR_CMD: RegExp = /["%!\r\n]/;

export function isBatchFile({ path, realPath }: Pick<Executable, "path" | "realPath">): boolean {
  return [path, realPath].some((name) => /\.(cmd|bat)$/i.test(name));
}

/** What a Windows host could not run as it was judged, or `null`. */
export function obstacleOnWindows(
  { windows, invocation }: ParsedRequest,
  { executable, cwd }: Evidence,
): Obstacle | null {
  if (!windows) return null;
  if (!("argv" in invocation)) {
    return {
      cause: "A command's text is bash, which a Windows host does not run. Give a program and its arguments.",
      remedy: "Pass `argv`.",
    };
  }
  if (!("found" in executable) || !isBatchFile(executable.found)) return null;
  if ("found" in cwd && cwd.found.startsWith("\\\\")) {
    return {
      cause: "A .cmd or .bat file cannot start on a network share: cmd would run it in the Windows folder.",
      remedy: "Work on a local drive, or start the program behind the script directly.",
    };
  }
  if (![executable.found.path, ...invocation.argv.slice(1)].some((word) => UNSAFE_FOR_CMD.test(word)))
    return null;
  return {
    cause: "A .cmd or .bat file cannot safely be given a double quote, %, ! or a line break.",
    remedy: "Start the program behind the script directly, or pass the text in a file.",
  };
}
