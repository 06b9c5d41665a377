// What a launch costs from a host process that holds 1 GiB: a fork copies its page tables.
import { target } from "./support/harness.js";
import { measureLaunchers } from "./support/launchers.js";

// Filled, so that it is resident, and global, so that it stays.
globalThis.ballast = Array.from({ length: 1024 }, () => Buffer.alloc(2 ** 20, 1));

const ms = await measureLaunchers();
console.log(`The host holds ${(process.memoryUsage.rss() / 2 ** 20).toFixed(0)} MiB.`);
target("gate.run / spawn", ms["gate.run"] / ms.spawn, { atMost: 0.5 });
