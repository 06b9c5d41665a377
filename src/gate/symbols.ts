// What Sallyport's own adapters and service add to a request or a gate. As symbols, no JSON can set them.

/**
 * For this many ms a request waits for an owner whose commands cannot run side by side. Unlike `wait`, it never waits
 * for a job, or where it could join, and a proposal waits too.
 */
export const PATIENCE: unique symbol = Symbol.for("sallyport.patience");
/** How `carryCwd` and `carryEnv` keep what they carry, if not as the owner's. */
export const SHELL_KEEPING: unique symbol = Symbol.for("sallyport.shellKeeping");
/** Bash text writes its errors to its stdout, since two pipes lose their order. */
export const ONE_OUTPUT: unique symbol = Symbol.for("sallyport.oneOutput");
/** The host program runs the command as a background task, so it has a job's time limit. */
export const TASK: unique symbol = Symbol.for("sallyport.task");
/** The request's id, where it must be stored before the request is sent. */
export const ENTRY_ID: unique symbol = Symbol.for("sallyport.entryId");
/** A file operation that the host program does itself: see `host-access.ts`. */
export const BY_HOST: unique symbol = Symbol.for("sallyport.byHost");
/** The method of a gate that goes with it. */
export const HOST_ACCESS: unique symbol = Symbol.for("sallyport.hostAccess");
/** True of a service's client that has no approver's token. */
export const CANNOT_APPROVE: unique symbol = Symbol.for("sallyport.cannotApprove");
