import { invalidPolicy } from "./problems.js";

/** The text of a file as editors and PowerShell save it, without its BOM and with LF line ends. */
export function decode(bytes: Uint8Array, source: string): string {
  const encoding = encodingOf(bytes);
  try {
    return withLineFeeds(new TextDecoder(encoding, { fatal: true }).decode(bytes));
  } catch {
    // Guessing a legacy code page could turn a hidden path into one that hides nothing.
    const [readable = ""] = withLineFeeds(new TextDecoder(encoding).decode(bytes)).split("\ufffd");
    const message = `not valid ${encoding.toUpperCase()}; save the file as UTF-8`;
    throw invalidPolicy(source, [{ line: readable.split("\n").length, message }]);
  }
}

/** A policy starts with an ASCII character, so a zero byte gives away UTF-16 that has no BOM. */
function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || second === 0) return "utf-16le";
  if ((first === 0xfe && second === 0xff) || first === 0) return "utf-16be";
  return "utf-8";
}

function withLineFeeds(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}
