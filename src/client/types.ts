import type { EditRequest, Files, RemoveRequest, WriteRequest } from "../gate/file-types.js";
import type { Gate, Request } from "../gate/types.js";
import type { EditResult, FileResult } from "../runtime/files/types.js";
import type { Handle, RunResult } from "../runtime/types.js";

export interface ConnectOptions {
  /** `http://…`, `https://…` or `unix:PATH`. Default: `$SALLYPORT_URL`. */
  readonly url?: string | undefined;
  /** Default: `$SALLYPORT_TOKEN`. */
  readonly token?: string | undefined;
  /** For what an agent may not do. No command is sent with it. */
  readonly approverToken?: string | undefined;
  /** The certificates to trust, as PEM. Default: the system's. */
  readonly ca?: string | Buffer | undefined;
  /** Allows `http://` beyond loopback. */
  readonly plaintext?: boolean | undefined;
}

export interface Keyed {
  /** A request that is repeated with the same key runs once. Up to 256 ASCII characters. */
  readonly idempotencyKey?: string | undefined;
}

export interface RemoteFiles extends Files {
  write(request: WriteRequest & Keyed): Promise<FileResult>;
  edit(request: EditRequest & Keyed): Promise<EditResult>;
  remove(request: RemoveRequest & Keyed): Promise<FileResult>;
}

/** A service's gate. With an agent's token, no result has a `remedy`. */
export interface RemoteGate extends Gate {
  readonly files: RemoteFiles;
  run(request: Request & Keyed): Promise<RunResult>;
  start(request: Request & Keyed): Promise<Handle>;
}
