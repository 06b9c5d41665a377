import { type Admission, redeemAdmission } from "../../../src/machine/admission.js";
import type { Plan } from "../../../src/machine/plan.js";

/** Redeems admissions as a real backend does, and starts nothing. */
export class FakeBackend {
  readonly launched: Plan[] = [];

  launch(admission: Admission): void {
    this.launched.push(redeemAdmission(admission));
  }
}
