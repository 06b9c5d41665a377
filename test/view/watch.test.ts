import { renameSync, rmSync } from "node:fs";
import { describe, expect, it, vi } from "vitest";
import { watchView } from "../../src/view/watch.js";
import { waitFor } from "../support/index.js";
import { fixture } from "./fixture.js";

function guarded() {
  const f = fixture({ hide: ["app/.env"] });
  f.write("app/.env", "");
  f.write(".git/config", "");
  return { ...f, save: (path: string) => renameSync(f.write("saved", ""), f.path(path)) };
}

describe("watchView", () => {
  it("tells each running entry of a lost mount once, and no finished one", async () => {
    const f = guarded();
    const [finished, ...running] = [vi.fn(), vi.fn(), vi.fn()];
    const watches = running.map((onLost) => watchView(f.view(), onLost));
    expect(watchView(f.view(), finished).finish("")).toEqual([]);
    f.save("app/.env");
    await waitFor(() => running.every((onLost) => onLost.mock.calls.length > 0));
    for (const watch of watches) expect(watch.finish("")).toMatchObject([{ code: "protection-lost" }]);
    expect([finished, ...running].map((onLost) => onLost.mock.calls.length)).toEqual([0, 1, 1]);
  });

  it("watches a folder anew after it was replaced between entries", async () => {
    const f = guarded();
    watchView(f.view(), vi.fn()).finish("");
    rmSync(f.path("app"), { recursive: true });
    f.write("app/.env", "");
    const onLost = vi.fn();
    const watch = watchView(f.view(), onLost);
    rmSync(f.path("app/.env"));
    await waitFor(() => onLost.mock.calls.length);
    expect(watch.finish("")[0].message).toContain(f.path("app/.env"));
  });

  it("throws if a guarded path vanished after the survey", () => {
    const f = guarded();
    const view = f.view();
    rmSync(f.path("app/.env"));
    expect(() => watchView(view, vi.fn())).toThrow(/\.env changed/);
  });

  it("reports watched paths that appeared or changed, and not those left alone", () => {
    const f = guarded();
    f.write("sallyport.toml", "");
    f.write(".git/commondir", "");
    const watch = watchView(f.view(), vi.fn());
    f.write("sallyport.toml", "#");
    f.folder(".git/hooks");
    const paths = watch.finish("").map(({ message }) => message.split(" appeared")[0]);
    expect(paths).toEqual([".git/hooks", "sallyport.toml"].map(f.path));
  });

  it("explains a failure only by a protection that is in force", () => {
    const tail = "npm error EROFS: read-only file system, mkdir 'node_modules/p'";
    const f = fixture();
    f.folder("node_modules");
    expect(watchView(f.view(), vi.fn()).finish(tail)).toEqual([]);
    f.folder("node_modules/sallyport");
    expect(watchView(f.view(), vi.fn()).finish(tail)).toMatchObject([{ code: "node-modules-read-only" }]);
  });
});
