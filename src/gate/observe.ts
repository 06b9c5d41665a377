import { randomUUID } from "node:crypto";
import { RequestFlow } from "../machine/drive.js";
import type { Evidence, Observation, OwnerSnapshot } from "../machine/inputs.js";
import { programNames } from "../policy/evaluate.js";
import type { Policy } from "../policy/types.js";
import { judgedInvocation } from "../policy/windows.js";
import { cwdKey } from "../runtime/carried-cwd.js";
import { UNTESTED } from "../runtime/isolation.js";
import type { RequestKey } from "../runtime/ledger.js";
import type { Route } from "../runtime/routes.js";
import { instanceFolders } from "../spawn/registry.js";
import { isPrivate } from "../store/folder.js";
import { measureHost } from "../view/host/measure.js";
import { obstacle } from "../view/obstructed.js";
import type { Finder, Survey } from "../view/survey.js";
import { readApproval } from "./approval/ask.js";
import type { GateContext } from "./context.js";
import { withinDeadline } from "./parse-deadline.js";
import { parsedRequest } from "./parsed-request.js";
import type { CheckedRequest } from "./request.js";

type Sought = Pick<Evidence, "host" | "cwd" | "programs" | "executable">;

/** One request before its machine, with the facts gathered for it. `check` and `run` share it. */
export class RequestContext {
  readonly party: RequestKey;
  readonly request: CheckedRequest;
  readonly flow: RequestFlow;
  readonly route: Route;
  /** Set for a proposal, which gets a question of its own. */
  readonly reference: string | undefined;
  /** Set once the approver at hand has been asked: about which approval, and why no answer came. */
  asked: { readonly id: string; readonly fault: string | null } | null = null;
  readonly #site: GateContext;
  #standing: Observation["standing"];
  #survey: Survey;
  /** What was looked up, and in which kept instance. */
  #sought: { readonly instanceId: string | null; readonly finder: Finder; readonly found: Sought } | null =
    null;

  constructor(site: GateContext, request: CheckedRequest, reference?: string) {
    const { policy, standing } = site.policy.current();
    this.#site = site;
    this.request = request;
    this.reference = reference;
    this.party = { id: randomUUID(), workspace: site.workspace, owner: request.owner };
    this.route = site.routes.for(policy, request.target);
    this.#standing = standing;
    this.#survey = this.#surveyUnder(policy);
    const parsed = parsedRequest(site, policy, this.party, request, this.#survey.environment);
    this.flow = new RequestFlow({ policy, request: parsed });
  }

  get anchors(): Survey["anchors"] {
    return this.#survey.anchors;
  }

  /** The digest of the policy in force, if one is. */
  get pinnedDigest(): string | null {
    return this.#standing === "pinned" ? this.flow.context.policy.digest : null;
  }

  /** Where the host finds the file that the command would find at `path`. */
  onHost(path: string): string | null {
    return (this.#sought?.finder ?? this.#survey).onHost(path);
  }

  /** Looks up the request's folder and programs. Called ahead, it spares the lock that work. */
  seek(instanceId: string | null): Sought {
    if (this.#sought?.instanceId !== instanceId) {
      const folders = instanceId && this.route.backend && instanceFolders(this.route.backend, instanceId);
      const finder = folders ? this.#survey.within(folders) : this.#survey;
      this.#sought = { instanceId, finder, found: this.#seekWith(finder) };
    }
    return this.#sought.found;
  }

  /** After a wait, everything is measured again. The request was made under one policy, and stays under it. */
  refresh(): void {
    const { policy, standing } = this.#site.policy.current();
    const isSame = policy.digest === this.flow.context.policy.digest;
    this.#standing = isSame ? standing : "changed";
    this.#survey = this.#surveyUnder(this.flow.context.policy);
    this.#sought = null;
  }

  /** Has the machine decide. Call it in the transaction in which `owner` was read. */
  present(owner: OwnerSnapshot, cancelled: boolean): void {
    const { store, workspace } = this.#site;
    const mayShare =
      this.party.owner !== null &&
      this.request.target === "sandbox" &&
      this.flow.context.policy.entry.occupied;
    const observation: Observation = {
      nowMs: Date.now(),
      cancelled,
      standing: this.#standing,
      owner,
      runningJobs: this.request.background ? store.jobs.countRunning(workspace) : 0,
      evidence: {
        backend: this.route.evidence,
        isolation: mayShare ? this.route.isolation.evidence() : UNTESTED,
        view: this.#view(),
        ...this.seek((this.request.target === "sandbox" && owner.instance?.kept?.id) || null),
      },
    };
    this.flow.send({ type: "LOCKED", observation });
    if (this.flow.state === "asking")
      this.flow.send({ type: "APPROVAL_READ", approval: readApproval(this.#site, this) });
  }

  /** Landlock does not govern `chmod`, so a command may have opened the state folder to other users. */
  #view(): Evidence["view"] {
    const { evidence } = this.route;
    const { folder } = this.#site.store;
    if (!("found" in evidence && evidence.found.name === "landlock") || isPrivate(folder))
      return this.#survey.view;
    return obstacle(
      "Sallyport's state folder is no longer private.",
      `Inspect ${folder}, then give it mode 0700.`,
    );
  }

  #surveyUnder(policy: Policy): Survey {
    const { surveyor } = this.#site;
    return this.request.target === "host"
      ? surveyor.surveyHost(policy)
      : surveyor.survey(policy, this.route.backend?.helpers ?? [], this.route.evidence);
  }

  /** A folder that has gone must not lock its owner out. */
  #carriedCwd(finder: Finder): Evidence["cwd"] {
    const carried = finder.cwd(
      this.request.carryCwd ? this.#site.store.facts.recall(cwdKey(this.party)) : undefined,
    );
    return "found" in carried ? carried : finder.cwd(undefined);
  }

  #seekWith(finder: Finder): Sought {
    const { request } = this.flow.context;
    const { invocation, environment } = request;
    const names = [invocation, judgedInvocation(request)].flatMap((read) =>
      programNames(read, withinDeadline),
    );
    const cwd = this.request.cwd === undefined ? this.#carriedCwd(finder) : finder.cwd(this.request.cwd);
    const folder = "found" in cwd ? cwd.found : this.#site.workspace;
    const path = environment.PATH ?? "";
    const programs = new Map([...new Set(names)].map((name) => [name, finder.program(name, folder, path)]));
    const first = "argv" in invocation ? programs.get(invocation.argv[0] ?? "") : null;
    return {
      host: measureHost(this.#site, this.flow.context),
      cwd,
      programs: [...programs],
      executable: finder.executable(invocation, folder, path, first),
    };
  }
}
