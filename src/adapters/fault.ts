import { codeOf } from "../errno.js";
import { type ErrorCode, messageOf, SallyportError } from "../errors.js";

const ABOUT_THE_CALL: readonly ErrorCode[] = ["invalid-options", "invalid-request", "not-found"];

/** What a model is told of an error. One about the policy or the state names settings, so it gets only the code. */
export function faultForModel(error: unknown): string {
  if (isAboutTheCall(error)) return messageOf(error);
  const code = error instanceof SallyportError ? error.code : "internal-error";
  return `Sallyport could not do its job (${code}). Tell the user.`;
}

/** The model's own mistake, which it is told in full. */
export function isAboutTheCall(error: unknown): boolean {
  return error instanceof SallyportError && ABOUT_THE_CALL.includes(error.code);
}

/** Waits for an answer to be stored. If someone else answered first, or the grant is used up, that stands. */
export async function unlessAnswered(answering: Promise<unknown>): Promise<void> {
  try {
    await answering;
  } catch (error) {
    if (codeOf(error) !== "not-found") throw error;
  }
}
