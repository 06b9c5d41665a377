import { codeOf } from "../../errno.js";
import { isAbout } from "../../gate/approval/propose.js";
import { checkRequest } from "../../gate/request.js";
import type { Gate, Request } from "../../gate/types.js";
import type { Approval } from "../../store/approvals.js";

/** One owner's unanswered proposals. They are read from the store, so any process can resume a run. */
export class Questions {
  readonly #gate: Gate;
  readonly #owner: string;

  constructor(gate: Gate, owner: string) {
    this.#gate = gate;
    this.#owner = owner;
  }

  async find(request: Request, reference: string): Promise<Approval | null> {
    const checked = checkRequest(request);
    return (await this.#gate.approvals()).find((asked) => isAbout(asked, checked, reference)) ?? null;
  }

  async answer({ id }: Approval, isApproved: boolean): Promise<void> {
    try {
      await (isApproved ? this.#gate.approve(id) : this.#gate.decline(id));
    } catch (error) {
      // Someone else answered first, and that stands.
      if (codeOf(error) !== "not-found") throw error;
    }
  }

  /** For frameworks that never show a tool its rejected calls. */
  async declineWhere(isRejected: (reference: string, asked: Approval) => boolean): Promise<void> {
    for (const asked of await this.#gate.approvals()) {
      if (asked.owner === this.#owner && asked.reference !== undefined && isRejected(asked.reference, asked))
        await this.answer(asked, false);
    }
  }
}
