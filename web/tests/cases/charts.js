// The charts, and what the timeline draws where the trace is silent.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { ROOT, fxtail, unpack, waitFor } from "../harness.js";
import {
  chartFigures,
  drawn,
  look,
  pointAt,
  screenshot,
  scripted,
  textLike,
  visit,
} from "../steps.js";

/** @import { Page } from "playwright-core" */

const BUSY = "CPU workers: busy, or why not";
const QUEUES = "Ready and submitted tasks";

test("for every recording, each chart's figure for the whole run is that of summary", async (context) => {
  const names = readdirSync(join(ROOT, "tests/recordings")).filter((name) => /^\d/.test(name));
  const paths = names.flatMap(unpack);
  const { daemon, page } = await visit(context, ["open", ...paths]);
  const runs = await daemon.traces();
  assert.equal(runs.length, paths.length);
  for (const { id, path } of runs) {
    /** @type {import("../../page/messages.js").Trace} */
    const summary = JSON.parse(fxtail("summary", "--json", path)).traces[0];
    await page.evaluate((id) => (location.hash = `${new URLSearchParams({ trace: id })}`), id);
    await page.locator("#identity", { hasText: path }).waitFor();
    await page.locator("figure data").first().waitFor();
    const charts = await chartFigures(page);
    const check = (
      /** @type {string} */ what,
      /** @type {number} */ shown,
      /** @type {number} */ wanted,
      slack = wanted * 1e-4,
    ) =>
      assert.ok(Math.abs(shown - wanted) <= slack, `${what} of ${path}: ${shown} is not ${wanted}`);
    const checkRate = (/** @type {string} */ title, /** @type {number} */ total, label = "") => {
      const curves = Object.entries(charts[title] ?? {}).filter(
        ([name]) => name !== "words" && name.startsWith(label),
      );
      check(
        title,
        sum(curves.map(([, rate]) => Number(rate) || 0)),
        total / summary.traced_seconds,
      );
    };
    const workerCharts = Object.keys(charts).filter((title) => /workers: busy/.test(title));
    summary.kinds
      .filter((kind) => kind.busy_share !== null)
      .forEach((kind, at) => {
        const observed = (kind.busy_seconds ?? 0) / (kind.busy_share || 1);
        const { busy, words, ...causes } = charts[workerCharts[at]];
        assert.equal(words, "mean");
        check("busy", busy, kind.busy_share ?? NaN, 1e-4);
        const booked = new Map(Object.entries(kind.idle_seconds));
        const shown = new Map(observed > 0 ? Object.entries(causes) : []);
        // The counters give these a cause at once, and the curves the one that the account gives.
        const late = ["synchronisation", "low_parallelism", "mpi_wait"];
        const lost = (/** @type {string[]} */ reasons) =>
          sum(reasons.map((reason) => booked.get(reason) ?? 0)) / observed;
        let shownLate = 0;
        for (const [label, share] of shown) {
          const name = label.toLowerCase().replace("slow ", "").replace(" ", "_");
          if (late.includes(name)) shownLate += share;
          else check(label, share, lost([name.replace("unexplained", "unknown")]), 1e-3);
        }
        if (observed > 0) check("the late causes", shownLate, lost(late), 5e-3);
      });
    checkRate("Tasks per second", summary.tasks_executed ?? 0);
    checkRate("Floating-point speed", sum(summary.kinds.map((kind) => kind.flops ?? 0)));
    checkRate("Bandwidth", sum(Object.values(summary.transfer_bytes ?? {})));
    checkRate("MPI traffic", sum(Object.values(summary.mpi_sent_bytes ?? {})), "sent");
    checkRate("MPI traffic", sum(Object.values(summary.mpi_received_bytes ?? {})), "received");
    check("ready", charts[QUEUES]?.["ready to run"] ?? 0, summary.ready_peak ?? 0);
    check(
      "submitted",
      charts[QUEUES]?.["submitted and not started"] ?? 0,
      summary.submitted_peak ?? 0,
    );
  }
});

/** @param {number[]} values */
function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/**
 * The charts' figures at a part of the range that they show.
 * @param {Page} page
 * @param {number} part
 */
async function figuresAt(page, part) {
  const plot = page.locator("figure .u-over").first();
  const width = await plot.evaluate((area) => area.clientWidth);
  await plot.hover({ position: { x: part * width, y: 20 } });
  await textLike(page, "figure em", /^at /);
  return chartFigures(page);
}

test("a burst of submissions is not spread over the silence before it", async (context) => {
  const path = scripted(1, (trace) => {
    trace.at(0.1).submit(1);
    trace.take(1);
    for (let job = 2; job <= 5000; job++) trace.at(30.01 + job / 1e5).submit(job);
    for (let job = 2; job <= 5000; job++) trace.at(30.1 + job / 1e3).take(job);
  });
  const { page } = await visit(context, ["watch", path]);
  await drawn(page);
  assert.equal((await chartFigures(page))[QUEUES]["ready to run"], 4999);
  assert.equal((await figuresAt(page, 0.5))[QUEUES]["submitted and not started"], 0);
});

test("a pause is drawn as unknown, with the task that runs into it and all that follows it", async (context) => {
  const path = scripted(2, (trace) => {
    trace.at(1).start(1, 0, "long");
    trace.at(3).switchTracing(false);
    trace.at(6).switchTracing(true);
    trace.at(9).end(1, 0);
    trace.at(10);
  });
  const { page, problems } = await visit(context, ["watch", path]);
  await drawn(page);
  const lane = (/** @type {number} */ y) =>
    Promise.all([0.05, 0.28, 0.45, 0.61].map((part) => look(page, part, y)));
  assert.deepEqual(await lane(8), ["idle", "task", "unknown", "task"]);
  assert.deepEqual(await lane(34), ["idle", "idle", "unknown", "idle"]);
  await pointAt(page, 0.2, 8, /^long[^]*Traced for\s+2 s/);
  await pointAt(page, 0.45, 34, /CPU1: not traced/);

  // The chart is painted from the very end of the pause.
  const isPainted = await page.locator("figure", { hasText: BUSY }).evaluate((chart) => {
    const [canvas, area] = [chart.querySelector("canvas"), chart.querySelector(".u-over")];
    if (!canvas || !(area instanceof HTMLElement)) return false;
    const [x, y] = [
      area.offsetLeft + 0.604 * area.clientWidth,
      area.offsetTop + 0.85 * area.clientHeight,
    ];
    const [, , , opacity] = canvas.getContext("2d")?.getImageData(x + 1, y, 1, 1).data ?? [];
    return opacity > 200;
  });
  assert.ok(isPainted);
  await screenshot(page, "pause");
  assert.equal(problems.join("\n"), "");
});

test("a deep zoom has the mean of its own range, or says of which other", async (context) => {
  const path = scripted(1, (trace) => {
    for (let job = 0; job < 1000; job++) {
      trace.at(job / 100).start(job + 1, 0, "step");
      trace.at((job + (job === 800 ? 0.9 : 0.25)) / 100).end(job + 1, 0);
    }
  });
  const { page } = await visit(context, ["watch", path]);
  await drawn(page);
  await page.locator("[data-longest]").click();
  await textLike(page, "#tooltip:visible", /Job id\s+801/);
  for (const key of ["+", "+", "+", "Escape"]) await page.keyboard.press(key);
  const charts = await waitFor("the mean within one task", async () => {
    const charts = await chartFigures(page);
    return charts[BUSY]?.busy > 0.999 ? charts : undefined;
  });
  assert.equal(charts[BUSY].words, "mean");
  assert.equal(charts["Tasks per second"].CPU, 0);
  assert.match(charts[QUEUES].words, /^peak of [78]\.\d+ s to 8\.\d+ s$/);
});
