/** Someone to run a test's processes as. */
export interface Identity {
  readonly name: string;
  readonly uid: number;
  readonly gid: number;
  /** What goes before an argv to run it as this identity. Empty for the current user. */
  readonly prefix: readonly string[];
}

const UNPRIVILEGED_ID = 54321;
const uid = process.getuid?.() ?? -1;

export const currentUser: Identity = {
  name: uid === 0 ? "root" : "the current user",
  uid,
  gid: process.getgid?.() ?? -1,
  prefix: [],
};

const numeric: Identity = {
  name: "an unprivileged UID",
  uid: UNPRIVILEGED_ID,
  gid: UNPRIVILEGED_ID,
  prefix: ["setpriv", `--reuid=${UNPRIVILEGED_ID}`, `--regid=${UNPRIVILEGED_ID}`, "--clear-groups", "--"],
};

/** For `describe.each(identities)("as $name", ...)`. Only root can become someone else. */
export const identities: readonly Identity[] = uid === 0 ? [currentUser, numeric] : [currentUser];

/** Someone whom file permissions bind. */
export const unprivileged: Identity = uid === 0 ? numeric : currentUser;
