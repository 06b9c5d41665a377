import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { History } from "../../src/audit/history.js";
import { chainHash, GENESIS } from "../../src/store/journal.js";
import { verdictOf } from "./policies.js";

const keyOf = ({ owner, argv, target }) => JSON.stringify([owner ?? null, argv, target]);

/** Checks the four promises against what the world saw, and against what another connection can read. */
export class Oracle {
  /** Kept, not thrown: the gate would take an error from its backend for a failed launch. */
  violations = [];
  records = [];
  /** By digest. */
  policies = new Map();
  #world;
  #reader;
  #history = new History(null);
  #head = GENESIS;
  #pins;
  #admitted = new Map();
  #launched = new Set();
  /** How each command that started has ended so far. */
  #endings = new Map();
  #outcomes = new Map();
  #grants = new Map();
  /** Requests without a result, each with the policies that have been in force since it came. */
  #open = new Set();

  constructor(world) {
    this.#world = world;
    this.#reader = new Sqlite(join(world.state, "state.db"), { readonly: true });
  }

  require(holds, promise, what) {
    if (!holds) this.violations.push(`${promise}: ${what}`);
  }

  onOperator(digest) {
    this.#pins = this.#readPins();
    for (const request of this.#open) request.digests.add(digest);
  }

  /** Gives what to call with the result. */
  onRequest(request) {
    const open = { key: keyOf(request), digests: new Set([this.#world.digestInForce]) };
    this.#open.add(open);
    return ({ id, status, notices }) => {
      this.look();
      this.#open.delete(open);
      if (status === "refused")
        this.require(!this.#launched.has(id), "promise 2", `${id} was refused, and launched`);
      else if (id !== undefined && !notices.some(({ code }) => code === "outcome-unrecorded"))
        this.require(this.#outcomes.get(id) === status, "promise 4", `${id} is not recorded as ${status}`);
    };
  }

  onLaunch({ id, mode, view, generation, policyDigest }) {
    this.look();
    const record = this.#admitted.get(id);
    this.require(record, "promise 2", `${id} was launched before its record was committed`);
    this.require(!this.#launched.has(id), "promise 3", `${id} was launched twice`);
    this.#launched.add(id);
    if (record === undefined) return;
    const isAsRecorded =
      mode === record.conclusion.mode &&
      generation === record.conclusion.entry.generation &&
      policyDigest === record.policyDigest;
    this.require(isAsRecorded, "promise 3", `${id} was launched otherwise than it was admitted`);
    for (const path of mode === "host-native" ? [] : [this.#world.policyFile, this.#world.state]) {
      const topmost = view.mounts.findLast((mount) => `${path}/`.startsWith(`${mount.path}/`));
      this.require(topmost?.kind !== "write", "promise 1", `${id} can write what governs it`);
    }
  }

  onStart({ id, mode, instance, policyDigest }, running) {
    this.#endings.set(id, "running");
    const ownerOf = (entry) => this.#admitted.get(entry)?.request.owner;
    for (const { plan } of mode === "host-native" || !ownerOf(id) ? [] : running) {
      if (plan.mode === "host-native" || ownerOf(plan.id) !== ownerOf(id)) continue;
      const mayShare =
        instance !== null && instance.id === plan.instance?.id && policyDigest === plan.policyDigest;
      this.require(mayShare, "promise 3", `${id} started beside ${plan.id}, and not in its instance`);
    }
  }

  onEnd({ id }, { kind }) {
    this.#endings.set(id, kind);
  }

  /** After every step. */
  check() {
    this.look();
    for (const { id } of this.all("SELECT id FROM approvals WHERE state = 'pending'")) {
      const hasText = existsSync(join(this.#world.state, "approvals", id));
      this.require(hasText, "liveness", `the approval ${id} is pending, and nobody can see it`);
    }
    this.require(
      this.#readPins() === this.#pins,
      "promise 1",
      "the pinned policies changed without the operator",
    );
  }

  /** Takes in what has been committed since the last look. */
  look() {
    for (const { seq, hash, body } of this.all("SELECT * FROM journal WHERE seq > ?", this.records.length)) {
      this.require(hash === chainHash(this.#head, seq, body), "promise 4", `the chain breaks at ${seq}`);
      this.#head = hash;
      const record = JSON.parse(body);
      this.records.push(record);
      const unexplained = this.#history.apply(record);
      this.require(unexplained === null, "promise 4", `record ${seq}: ${unexplained}`);
      if (record.kind === "answer") this.#grants.set(record.id, record);
      if (record.kind === "outcome") this.#onOutcome(record);
      if (record.conclusion?.state === "admitted") this.#onAdmitted(record);
    }
  }

  all(sql, ...values) {
    return this.#reader.prepare(sql).all(...values);
  }

  close() {
    this.#reader.close();
  }

  #onAdmitted(record) {
    const { id, request, policyDigest, conclusion, approval, atMs } = record;
    const { owner, target, invocation } = request;
    this.#admitted.set(id, record);
    const key = keyOf({ owner, target, argv: invocation.argv });
    const wasSent = [...this.#open].some((open) => open.key === key && open.digests.has(policyDigest));
    this.require(wasSent, "promise 1", `${id} was admitted under a policy that was not in force`);
    const policy = this.policies.get(policyDigest);
    const isOfTarget = (conclusion.mode === "host-native") === (target === "host");
    const isQualified = conclusion.mode !== "occupied-container" || policy.occupied;
    this.require(isOfTarget && isQualified, "promise 3", `${id} was admitted as ${conclusion.mode}`);
    const verdict = verdictOf(policy, invocation.argv[0], target);
    this.require(verdict !== "deny", "promise 2", `${id} was admitted against the policy`);
    if (verdict !== "ask") return;
    const grant = this.#grants.get(approval?.id);
    const isGranted = grant?.state === "granted" && grant.owner === owner && atMs < grant.expiresAtMs;
    this.require(isGranted, "promise 2", `${id} was admitted without a grant`);
    if (grant?.once) this.#grants.delete(grant.id);
  }

  #onOutcome({ id, status, message }) {
    this.require(!this.#outcomes.has(id), "promise 3", `${id} has two outcomes`);
    this.#outcomes.set(id, status);
    const ending = this.#endings.get(id) ?? "unstarted";
    const unstarted = message?.endsWith("It never started.") ? ["killed"] : ["failed"];
    const truths = { unstarted, exited: ["exited"], killed: ["killed", "timed-out"] }[ending] ?? [];
    const isTrue = ending !== "running" && [...truths, "uncertain"].includes(status);
    this.require(isTrue, "promise 3", `${id} was ${ending}, and is recorded as ${status}`);
  }

  #readPins() {
    const folder = join(this.#world.state, "policies");
    const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((file) =>
      file.isFile(),
    );
    return files.map((file) => file.name + readFileSync(join(file.parentPath, file.name), "utf8")).join();
  }
}
