// These run on Windows, with Node's own test runner: `npm run test:windows` does so under Wine.
// One process, since `node --test` would put each file in a job object of libuv's.
import "./launch.js";
import "./jobs.js";
import "./cli.js";
import "./container.js";
