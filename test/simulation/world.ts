import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { trustPolicy } from "../../src/operator/pin.js";
import { openStore } from "../../src/store/store.js";
import { Host } from "./host.js";
import { Oracle } from "./oracle.js";
import { POLICIES, tomlOf } from "./policies.js";

export const OWNERS = Array.from({ length: 12 }, (_, index) => `o${index}`);
const HOSTS = 3;

/** All that lies outside the gates: the operator, the processes, the disk and the callers. */
export class World {
  /** What happened, in order. */
  events = [];
  hosts = [];
  /** The generation of each live holder, by instance. */
  holders = new Map();
  running = new Map();
  /** Calls that have not returned. */
  calls = new Set();
  hasFaults = true;
  isDiskFull = false;
  /** `null` while the file differs from its pin. */
  digestInForce = null;
  #opened = 0;

  constructor(root, random) {
    this.random = random;
    this.state = join(root, "state");
    this.workspace = join(root, "workspace");
    this.policyFile = join(this.workspace, "policy.toml");
    mkdirSync(this.workspace);
  }

  async begin() {
    await (await openStore(this.state)).database.close();
    this.oracle = new Oracle(this);
    await this.trust(this.random.pick(POLICIES));
  }

  note(event) {
    this.events.push(`${Date.now() % 1e9} ${event}`);
  }

  strikes(fault, percent) {
    const doesStrike = this.hasFaults && this.random.below(1000) < 10 * percent;
    if (doesStrike) this.note(`fault: ${fault}`);
    return doesStrike;
  }

  async trust(policy) {
    writeFileSync(this.policyFile, tomlOf(policy), { mode: 0o644 });
    this.digestInForce = (await trustPolicy({ path: this.policyFile, state: this.state })).digest;
    this.oracle.policies.set(this.digestInForce, policy);
    this.oracle.onOperator(this.digestInForce);
  }

  editPolicy() {
    appendFileSync(this.policyFile, "\n# not trusted yet");
    this.digestInForce = null;
  }

  /** Every other host has an approver at hand. */
  async replaceTheDead() {
    this.hosts = this.hosts.filter(({ isDead }) => !isDead);
    while (this.hosts.length < HOSTS) {
      const onAsk = this.#opened % 2 === 0 ? () => this.#answerLater() : null;
      this.hosts.push(await new Host(this, `host ${this.#opened++}`).open(onAsk));
    }
  }

  /** Starts a call, and does not wait for it. */
  call(host, what, work, onResult = () => {}) {
    const call = { host, what };
    this.calls.add(call);
    this.note(`${host.name}: ${what}`);
    const fail = (error) => {
      const isExpected = ["state-full", "not-found"].includes(error.code);
      this.oracle.require(isExpected, "errors", `${what} threw ${error.stack}`);
      return { status: "thrown", code: error.code };
    };
    void work(host.gate)
      .catch(fail)
      .then((result) => {
        this.calls.delete(call);
        this.note(`${host.name}: ${what} -> ${result?.status ?? "done"} ${result?.code ?? ""}`);
        onResult(result);
      });
  }

  run(host, request, onResult = () => {}) {
    const tell = this.oracle.onRequest(request);
    const what = `run ${JSON.stringify(request)}`;
    const heed = (result) => [tell(result), onResult(result)];
    this.call(host, what, (gate) => gate.run(request), heed);
  }

  #answerLater() {
    const answer = this.random.pick([true, true, false, undefined]);
    return new Promise((resolve) => setTimeout(resolve, this.random.below(700), answer));
  }
}
