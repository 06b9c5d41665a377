import type { Ending, Tree } from "./backend.js";

export function delegateTo(tree: Tree): Tree {
  return { root: tree.root, ended: tree.ended, terminate: (graceMs) => tree.terminate(graceMs) };
}

/** Starts a tree, and calls `release` once it has ended or failed to start. The ending waits for that. */
export async function withCleanup(
  release: () => void | Promise<void>,
  start: () => Tree | Promise<Tree>,
): Promise<Tree> {
  const releaseQuietly = (): Promise<void> =>
    Promise.resolve()
      .then(release)
      .catch(() => {});
  try {
    const tree = await start();
    return {
      ...delegateTo(tree),
      ended: tree.ended.then((ending): Promise<Ending> => releaseQuietly().then(() => ending)),
    };
  } catch (error) {
    await releaseQuietly();
    throw error;
  }
}
