import { resolve } from "node:path";
import { Approvals } from "./approvals.js";
import { Database } from "./database.js";
import { Entries } from "./entries.js";
import { Facts } from "./facts.js";
import { databaseFailure } from "./failure.js";
import { openStateFolder } from "./folder.js";
import { Jobs } from "./jobs.js";
import { Journal } from "./journal.js";
import { redactionKey } from "./key.js";
import { Owners } from "./owners.js";
import { Queue } from "./queue.js";
import { Redactor } from "./redact.js";

/** An open state folder. Use its tables inside `database.locked` or `database.reading`. */
export interface Store {
  readonly folder: string;
  /** The folder as the caller named it, links and all. */
  readonly folderName: string;
  readonly database: Database;
  readonly redactor: Redactor;
  readonly journal: Journal;
  readonly owners: Owners;
  readonly entries: Entries;
  readonly jobs: Jobs;
  readonly queue: Queue;
  readonly approvals: Approvals;
  readonly facts: Facts;
}

export async function openStore(path: string): Promise<Store> {
  const folder = openStateFolder(path);
  const database = await Database.open(folder);
  try {
    return {
      folder,
      folderName: resolve(path),
      database,
      redactor: new Redactor(redactionKey(folder)),
      journal: new Journal(database),
      owners: new Owners(database),
      entries: new Entries(database),
      jobs: new Jobs(database),
      queue: new Queue(database),
      approvals: new Approvals(database, folder),
      facts: new Facts(database),
    };
  } catch (error) {
    await database.close();
    throw databaseFailure(folder, error);
  }
}
