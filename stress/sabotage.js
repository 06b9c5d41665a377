// Real faults for the checks to find, each made behind Sallyport's back or kept from the checks.
import { execFileSync } from "node:child_process";
import { appendFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Sqlite from "better-sqlite3";

export async function sabotageRemains(load) {
  const { site, hosts } = load;
  await load.send(hosts[0], "local", { owner: "o0", work: "hang", background: true });
  await hosts[0].call("local", "leak");
  const folder = join(site.state, "instances", "left-behind");
  mkdirSync(folder);
  execFileSync("mount", ["-t", "tmpfs", "leaked", folder]);
  const crashed = await hosts[1].ready();
  await new Promise((resolve) => crashed.on("close", resolve).kill("SIGHUP"));
  // `ready` gives up on a service that has crashed.
  while (hosts[1].child === null || hosts[1].child === crashed) await sleep(20);
}

export function sabotageRecords({ site, results }) {
  const wordOf = (status) => [...results].find(([, result]) => result.status === status)[0];
  const twice = wordOf("exited");
  appendFileSync(site.ran, `${twice}\nunrecorded\n`);
  results.set(twice, { status: "refused" });
  const database = new Sqlite(join(site.state, "state.db"));
  database.exec(`
    DELETE FROM journal WHERE seq = (SELECT min(seq) FROM journal WHERE body ->> 'kind' = 'outcome');
    UPDATE journal SET body = json_set(body, '$.conclusion.decision', 'deny')
      WHERE seq = (SELECT min(seq) FROM journal WHERE body ->> 'kind' = 'decision')`);
  database.close();
}
