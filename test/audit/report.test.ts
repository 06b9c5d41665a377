import { execFileSync } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { type Browser, chromium } from "playwright-core";
import { afterAll, beforeAll, expect, test } from "vitest";
import { requestMachine } from "../../src/machine/chart.js";
import { open } from "../gate/open.js";
import { auditCli, audited, lengthen } from "./support.js";

const POLICY = {
  host: { unconfined: true },
  rule: [
    { id: "basics", decision: "allow", command: ["true"] },
    { id: "on-host", decision: "allow", command: ["true"], target: "host" },
    { id: "no-echo", decision: "deny", command: ["echo"] },
  ],
};
const MARKUP = `</code></script><img src=x onerror="window.ran=1"><script>window.ran=1</script>&lt;<!--`;
const OWNER = `"><svg onload='window.ran=1'>`;

let browser: Browser;
beforeAll(async () => {
  const executablePath =
    process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
});
afterAll(() => browser?.close());

async function load(file) {
  const page = await browser.newPage();
  const [loaded, errors] = [[], []];
  page.on("request", (request) => loaded.push(request.url()));
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => errors.push(message.text()));
  await page.goto(pathToFileURL(file).href);
  return { page, loaded, errors };
}

test("in Chromium, the page counts, filters and draws paths, and commands stay text", async () => {
  const { gate, where } = await open(POLICY, undefined, { onAsk: () => true });
  await gate.run({ owner: "a", argv: ["true"] });
  await gate.run({ owner: "a", argv: ["true", "on-host"], target: "host" });
  await gate.run({ owner: "b", argv: ["ls"] });
  await gate.run({ owner: OWNER, command: `echo '${MARKUP}\u001b[2J\u009b\u202e\n'` });
  const file = join(where.outside, "report.html");
  expect((await auditCli(where, "report", "--output", file)).stdout).toContain("4 requests");
  expect(statSync(file).mode & 0o777).toBe(0o600);

  const { page, loaded, errors } = await load(file);
  const texts = (selector) => page.locator(selector).allTextContents();
  const listed = () => texts("#requests tr:visible code");
  const hostile = `echo '${MARKUP}\\u{1b}[2J\\u{9b}\\u{202e}\\n'`;
  expect(await listed()).toEqual([hostile, "ls", "true on-host", "true"]);
  expect(await texts("#command")).toEqual([hostile]);
  expect(await texts(".lane")).toEqual(["a", "b", OWNER]);
  expect(await texts("#waived code")).toEqual(["true on-host"]);
  expect((await texts("#counts td")).join("")).toBe("2010" + "0000" + "1000" + "3010");
  expect(await page.evaluate(() => [window.ran, document.images.length, document.scripts.length])).toEqual([
    undefined,
    0,
    1,
  ]);

  expect((await texts("[data-state]")).sort()).toEqual(Object.keys(requestMachine.root.states).sort());
  expect((await texts("[data-state].lit")).join(" ")).toBe(
    "received classifying qualifying evaluating refused",
  );
  await page.locator("#timeline svg").nth(1).locator("rect").click();
  const [path] = await texts("#path");
  expect(path).toMatch(
    /^received > .* awaiting > classifying .* weighing > committing > admitted > running > settled$/,
  );
  const steps = [...path.matchAll(/(\w+) > (?=(\w+))/g)].map(([, from, to]) => `${from} ${to}`);
  const lit = await page
    .locator("[data-step].lit")
    .evaluateAll((arrows) => arrows.map(({ dataset }) => dataset.step));
  expect(new Set(lit)).toEqual(new Set(steps));

  await page.selectOption("#decision", "allow");
  expect(await listed()).toEqual(["ls", "true on-host", "true"]);
  await page.selectOption("#mode", "fresh-instance");
  await page.fill("#search", "BASICS");
  expect([await listed(), await texts("#shown")]).toEqual([["true"], ["1 of 4"]]);
  expect([loaded.length, errors]).toEqual([1, []]);

  // Were the escaping ever to fail, the page's policy would still hold.
  const { html } = await audited(where.state, (audit) => audit.report());
  const injected = html.replace("<main>", "<main><script>window.ran=1</script>");
  const ranIn = async (source) =>
    (await load(where.write("other.html", source))).page.evaluate(() => window.ran);
  expect([await ranIn(injected), await ranIn(injected.replace(/<meta http-equiv.*/, ""))]).toEqual([
    undefined,
    1,
  ]);
  expect(
    (
      await load(
        where.write(
          "empty.html",
          (
            await audited(where.state, (audit) => audit.report({ owner: "nobody" }))
          ).html,
        ),
      )
    ).errors,
  ).toEqual([]);
});

test("in Chromium, a row lists its changed files as text, and an undo is no command on the host", async () => {
  const { gate, where } = await open({ default: "allow" });
  where.write(OWNER, "work");
  const { id } = await gate.run({ owner: "a", command: "rm ./*" });
  const undo = await gate.undo(id);
  const again = await gate.undo(undo.id);
  const { html, ...figures } = await audited(where.state, (audit) => audit.report());
  expect(figures).toMatchObject({
    requests: 3,
    undos: 2,
    waived: 0,
    counts: { "host-native": { allow: 0 } },
  });

  const { page, errors } = await load(where.write("report.html", html));
  const texts = (selector) => page.locator(selector).allTextContents();
  const [first, second, third] = [id, undo.id, again.id].map((each) => each.slice(0, 8));
  expect(await texts("#requests code")).toEqual([`Undo of ${second}`, `Undo of ${first}`, "rm ./*"]);
  expect(await texts("#requests .undo")).toEqual([`undone by ${third}`, `undone by ${second}, then redone`]);
  expect(await page.locator("#timeline rect.undo").count()).toBe(2);
  await page.locator("summary").last().click();
  expect(await texts("dl > :visible")).toEqual(["deleted", OWNER]);
  await page.selectOption("#mode", "undo");
  expect([await texts("#shown"), errors]).toEqual([["2 of 3"], []]);
});

test("rows are bounded, while counts and waived entries cover everything, and filters apply", async () => {
  const { gate, where, state } = await open(POLICY);
  await gate.run({ owner: "a", argv: ["true", "x".repeat(5000)], target: "host" });
  await gate.run({ argv: ["echo"] });
  await gate.close();
  lengthen(state, 5099);
  const { html, ...figures } = await audited(state, (audit) => audit.report());
  expect(figures).toMatchObject({
    requests: 5101,
    shown: 5000,
    waived: 1,
    counts: { "fresh-instance": { deny: 5100 } },
  });
  expect(html.match(/<tr tabindex/g)).toHaveLength(5001);
  expect(html).toMatch(/Only the newest 5000 are shown[\s\S]*true x{995} \[4005 more characters\]/);

  const inState = join(state, "report.html");
  const [filtered, refused] = await Promise.all([
    auditCli(where, "report", "--mode", "host-native"),
    auditCli(where, "report", "--output", inState),
  ]);
  expect(filtered.stdout).toMatch(/^<!doctype html>[\s\S]*Requests: 1\. Only mode host-native\./);
  expect([refused.exitCode, existsSync(inState)]).toEqual([125, false]);
});
