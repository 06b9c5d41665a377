/** Reads all of a child's pipes until it has closed them, and rejects unless it exited 0. */
export function succeeded(child) {
  let stderr = "";
  child.stderr.on("data", (chunk) => {
    stderr += chunk;
  });
  for (const stream of child.stdio) stream?.resume();
  return new Promise((resolve, reject) => {
    child.on("error", reject).on("close", (code, signal) => {
      if (code === 0) resolve();
      else reject(new Error(`${child.spawnfile} ended with ${signal ?? code}: ${stderr}`));
    });
  });
}
