import { type JSONPath, printParseErrorCode, visit } from "jsonc-parser";
import { describe } from "./describe.js";
import { type Document, KeyLines, MAX_DEPTH } from "./key-lines.js";
import { invalidPolicy } from "./problems.js";

/** `JSON.parse` alone gives no lines, and lets the last of two equal keys win unseen. */
export function parseJson(text: string, source: string): Document {
  const lines = new KeyLines();

  function onValue(_offset: number, _length: number, row: number, _column: number, at: () => JSONPath): void {
    const path = at();
    if (path.length > MAX_DEPTH) {
      throw invalidPolicy(source, [{ line: row + 1, message: `nested more than ${MAX_DEPTH} deep` }]);
    }
    lines.add(path, row + 1);
  }

  visit(
    text,
    {
      onObjectBegin: onValue,
      onArrayBegin: onValue,
      onLiteralValue: (_value, ...position) => onValue(...position),
      onObjectProperty: (key, _offset, _length, row, _column, at) => {
        const path = [...at(), key];
        if (lines.has(path)) {
          const message = `duplicate key; it is already set on line ${lines.lineOf(path)}`;
          throw invalidPolicy(source, [{ line: row + 1, path, message }]);
        }
        lines.add(path, row + 1);
      },
      onError: (code, offset, length, row) => {
        const cause = printParseErrorCode(code).replace(/\B[A-Z]/g, " $&");
        const found = length === 0 ? "the end of the file" : describe(text.slice(offset, offset + length));
        const message = `not valid JSON: ${cause.toLowerCase()}, at ${found}`;
        throw invalidPolicy(source, [{ line: row + 1, message }]);
      },
    },
    { disallowComments: true },
  );
  return { value: JSON.parse(text), locate: () => lines };
}
