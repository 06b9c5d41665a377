import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { codeOf } from "../../errno.js";
import { messageOf } from "../../errors.js";
import { databaseFailure } from "../../store/failure.js";
import { DATABASE_FILE_NAME } from "../../store/open-named.js";
import { Archive } from "../archive.js";
import { connect } from "../connect.js";
import type { Span } from "../source.js";
import type { Verification } from "../types.js";
import { verify } from "../verify.js";
import { refuseNewer, salvage } from "./salvage.js";

/** Verifies a journal. If its file is damaged, it verifies a private copy of all that can be read. */
export async function verifyAnyhow(
  state: string,
  archive: () => Archive,
  keptHead: string | undefined,
  onProgress: Span["onProgress"],
): Promise<Verification> {
  let message: string;
  try {
    archive().requireSoundTables();
    return await verify(archive(), keptHead, onProgress);
  } catch (error) {
    if (codeOf(error) !== "state-corrupt") throw error;
    message = messageOf(error);
  }
  const [file, copies] = [join(state, DATABASE_FILE_NAME), mkdtempSync(join(tmpdir(), "sallyport-audit-"))];
  try {
    refuseNewer(file);
    const incomplete = await salvage(file, join(copies, DATABASE_FILE_NAME));
    const copy = new Archive(state, connect(copies));
    return await verify(copy, keptHead, onProgress, { message, incomplete }).finally(() => copy.close());
  } catch (error) {
    throw databaseFailure(copies, error);
  } finally {
    rmSync(copies, { recursive: true, force: true });
  }
}
