// A worker thread that `WriteAheadLog` starts. It holds a connection of its own, restarts the log, and ends.
import { workerData } from "node:worker_threads";
import { APPLICATION_ID } from "./migrations.js";
import { openSqlite } from "./sqlite.js";
import { MAX_WAL_BYTES } from "./wal.js";

// The first write after a restart flushes the log's header, so the last statement makes that write here.
openSqlite(workerData, { timeout: 250, fileMustExist: true })
  .exec(`PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = ${MAX_WAL_BYTES};
    PRAGMA wal_checkpoint(RESTART); PRAGMA application_id = ${APPLICATION_ID}`)
  .close();
