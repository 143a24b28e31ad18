// The page keeps the viewer's place, and lets go of what no longer holds.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import { newFolder, unpack, unpackSick, waitFor } from "../harness.js";
import {
  chartFigures,
  drawn,
  figure,
  look,
  pointAt,
  reach,
  scripted,
  startJob,
  textLike,
  visit,
} from "../steps.js";
import { TraceFile } from "../trace-file.js";

/** @import { Page } from "playwright-core" */

/**
 * The requests for a view that the page sends from now on.
 * @param {import("../../page/messages.js").ViewRequest[]} requests
 */
function noting(requests) {
  return (/** @type {Page} */ page) =>
    page.on("websocket", (socket) =>
      socket.on("framesent", ({ payload }) => {
        const request = JSON.parse(String(payload));
        if (request.type === "view" && request.trace) requests.push(request);
      }),
    );
}

test("another rank is shown at the same moment", async (context) => {
  /** @type {import("../../page/messages.js").ViewRequest[]} */
  const requests = [];
  const command = ["open", ...unpack("1.4.7-mpi-cholesky")];
  const { daemon, page } = await visit(context, command, { prepare: noting(requests) });
  await drawn(page);
  for (const key of ["+", "+"]) await page.keyboard.press(key);
  const traces = await daemon.traces();
  const runOf = (/** @type {(typeof requests)[number]} */ { trace }) =>
    traces.find(({ id }) => id === trace);
  const zoomed = await waitFor("the zoom", () =>
    requests.find((request) => request.span_seconds < Number(runOf(request)?.elapsed_seconds) / 3),
  );
  await page.locator("a.rank[aria-current=false]").first().click();
  const other = await waitFor("the other rank", () =>
    requests.filter(({ trace }) => trace !== zoomed.trace).at(-1),
  );
  const [was, is] = [zoomed, other].map(
    (it) => Number(runOf(it)?.start_time) + Number(it.end_seconds),
  );
  assert.ok(
    other.span_seconds === zoomed.span_seconds && Math.abs(is - was) < 1e-5,
    `${is - was} s`,
  );
});

test("a task that was revealed by key has the focus, and stops standing out when the view moves", async (context) => {
  const path = scripted(1, (trace) => {
    for (let job = 1; job <= 100; job++) {
      trace.at(job / 10).start(job, 0, "step");
      trace.at((job + (job === 50 ? 0.99 : 0.9)) / 10).end(job, 0);
    }
  });
  const { page } = await visit(context, ["open", path]);
  await drawn(page);
  await page.keyboard.press("Tab");
  await page.locator("[data-longest]").focus();
  await page.keyboard.press("Enter");
  await textLike(page, "#tooltip:visible", /Job id\s+50/);
  assert.equal(await page.evaluate(() => document.activeElement?.id), "lanes");
  assert.equal(await look(page, 0.3, 8), "idle");
  for (let step = 0; step < 5; step++) await page.keyboard.press("ArrowRight");
  await waitFor("tasks in full colour", async () => (await look(page, 0.3, 8)) === "task");
  await waitFor(
    "the range's figures",
    async () => (await chartFigures(page))["CPU workers: busy, or why not"]?.["busy"] > 0.8,
  );

  await page.keyboard.press("ArrowDown");
  await textLike(page, "#tooltip:visible", /./);
  await page.locator("#tasks h2").click();
  await page.locator("#tooltip").waitFor({ state: "hidden" });
  assert.ok(await page.locator("#space-key").isHidden());
});

test("a long chain comes into view, with a note that only a part of it stands out", async (context) => {
  const { page } = await visit(context, ["open", unpackSick("short_chain")]);
  await drawn(page);
  await page.keyboard.press("+");
  await page.locator("[data-chain]").click();
  await textLike(page, "#detail", /only the last 256 steps/);
  assert.equal(await page.locator("[data-span=whole]").getAttribute("aria-pressed"), "true");
});

test("a task's details follow its end", async (context) => {
  const folder = newFolder();
  const { page } = await visit(context, ["watch", folder]);
  const trace = new TraceFile(join(folder, "prof_file_user_0"), 2);
  trace.at(0).start(1, 0, "long");
  trace.at(2).start(2, 1, "short");
  trace.flush();
  await waitFor("a task", () => figure(page, "running"));
  await waitFor("the timeline", async () => (await look(page, 0.4, 8)) === "task");
  await page.getByRole("button", { name: "Pause" }).click();
  await pointAt(page, 0.4, 8, /Running for/);
  trace.at(3).end(1, 0);
  trace.flush();
  await textLike(page, "#tooltip:visible", /Duration\s+3 s/);

  const killed = await visit(context, ["open", unpackSick("hang")]);
  await drawn(killed.page);
  await pointAt(killed.page, 0.9, 3.5 * 26, /Cut short after/);
});

test("a tab that shows an aborted job moves to one that gets stuck", async (context) => {
  const folder = newFolder();
  const config = "[diagnoses]\nstuck_after = '1s'\nworking_after = '1s'";
  const { page } = await visit(context, ["watch", folder], { config });
  const victim = startJob(context, folder, "prof_file_killed_0");
  await waitFor("tasks", () => figure(page, "executed"));
  victim.kill();
  await reach(page, "aborted");
  const trace = new TraceFile(join(folder, "prof_file_user_0"), 2);
  trace.at(0).start(1, 0, "stuck");
  trace.at(5).event("later");
  trace.flush();
  await reach(page, "critical");
});

test("a scrolled page stands still while it is paused, and so does the job list under the pointer", async (context) => {
  const folder = newFolder();
  const { page } = await visit(context, ["watch", folder, ...unpack("1.4.7-opencl")]);
  await page.setViewportSize({ width: 1440, height: 500 });
  const job = startJob(context, folder);
  await textLike(page, ".job .badge", /^(?!Finished)\w+\nFinished$/);
  await page.locator(".job").first().hover();
  const links = () =>
    page.locator(".job").evaluateAll((all) => all.map((it) => it.getAttribute("href")));
  const before = await links();
  startJob(context, folder, "prof_file_second_0");
  job.shutDown();
  await textLike(page, ".job .badge", /^Finished\nFinished\n(?!Finished)\w+$/);
  assert.deepEqual((await links()).slice(0, 2), before);

  await page.locator(".job").last().click();
  await page.getByRole("button", { name: "Pause" }).click();
  await page.evaluate(() => scrollTo(0, document.body.scrollHeight));
  const top = () => page.locator("#lanes").evaluate((lanes) => lanes.getBoundingClientRect().top);
  const resting = await top();
  // A card below the timeline grows, as it does when the chain gets another part.
  await page.locator("#setup").evaluate((card) => (card.style.height = "200px"));
  await page.evaluate(() => new Promise(requestAnimationFrame));
  assert.equal(await top(), resting);

  await page.locator("#status .verdict").evaluate((verdict) => (verdict.style.fontSize = "60px"));
  const [card, tiles] = await Promise.all(
    ["#status", "#status .tiles"].map((it) => page.locator(it).boundingBox()),
  );
  assert.ok(card && tiles && tiles.y + tiles.height <= card.y + card.height + 1);
});

test("a proxy that cannot reach fxtail is not taken for too many viewers", async (context) => {
  const prepare = async (/** @type {Page} */ page) => {
    await page.routeWebSocket(/ws$/, (socket) => socket.close());
    await page.route(/ws$/, (route) => route.fulfill({ status: 503, body: "no upstream" }));
  };
  const { page } = await visit(context, ["watch", newFolder()], { prepare });
  for (let attempt = 0; attempt < 2; attempt++) await page.waitForResponse(/ws$/);
  await textLike(page, "#outage", /^Disconnected from fxtail/);
});
