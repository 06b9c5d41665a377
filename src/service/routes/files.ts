import type { FileRequest } from "../../gate/file-types.js";
import { changesFiles } from "../../machine/file-program.js";
import type { FileResult, Findings } from "../../runtime/files/types.js";
import { ABANDONED_ENTRY } from "../../runtime/outcomes.js";
import { fileRequestOf } from "../decode.js";
import { type Route, route } from "../route.js";
import { fileSchema, OPERATIONS } from "../schemas/requests.js";
import { FILE_RESULT, type FileAnswer } from "../schemas/results.js";

const SUMMARIES: Readonly<Record<FileRequest["operation"], string>> = {
  read: "Read a file, or a range of it.",
  write: "Replace a file in one step, or make it and its folders.",
  edit: "Replace a text in a file.",
  list: "List a folder, or find files by name.",
  search: "Find the lines that hold a text.",
  remove: "Remove a file or a folder.",
};

export const FILE_ROUTES: readonly Route[] = OPERATIONS.map((operation) =>
  route({
    method: "POST",
    path: `/v1/files/${operation}`,
    summary: SUMMARIES[operation],
    role: "agent",
    input: fileSchema(operation),
    output: FILE_RESULT,
    takesKey: changesFiles(operation),
    handle(body, exchange): Promise<FileAnswer> {
      const request = fileRequestOf({ ...body, operation }, exchange);
      const method = exchange.gate.files[operation] as (
        request: FileRequest,
      ) => Promise<FileResult & Findings>;
      return exchange.launches.run(exchange, {
        body: { ...body, owner: request.owner },
        start: () => method(request).then(encoded),
        abandoned,
      });
    },
  }),
);

function encoded({ content, ...result }: FileResult & Findings): FileAnswer {
  return Buffer.isBuffer(content)
    ? { ...result, contentBase64: content.toString("base64") }
    : { ...result, content };
}

function abandoned(id: string): FileAnswer {
  const { code, message, remedy, notices } = ABANDONED_ENTRY;
  return { id, status: "failed", code, message, remedy, notices };
}
