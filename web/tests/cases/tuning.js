// Sweeps and predictions.

import assert from "node:assert/strict";
import { cpSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import { fxtail, newFolder, unpackSick } from "../harness.js";
import { browse, screenshot, textLike, visit } from "../steps.js";

const SWEEP = process.env.FXTAIL_SWEEP ?? "";
const needsSweep = { skip: !SWEEP && "FXTAIL_SWEEP is not set" };

test(
  "the best of twelve real runs is found on the page and in the report",
  needsSweep,
  async (context) => {
    /** @type {import("../../page/messages.js").Sweep} */
    const ranked = JSON.parse(fxtail("compare", "--json", SWEEP));
    const [best] = ranked.runs;
    assert.deepEqual([ranked.runs.length, ranked.settings], [12, ["STARPU_NCPU", "argument 2"]]);
    const report = join(newFolder(), "report.html");
    fxtail("report", SWEEP, "-o", report);
    const opened = [
      await visit(context, ["open", SWEEP]),
      await browse(context, pathToFileURL(report).href),
    ];
    for (const { page, problems } of opened) {
      await page.bringToFront();
      const column = (/** @type {string} */ title) =>
        page.locator(`#sweep td[data-title="${title}"]`).allInnerTexts();
      assert.equal(await textLike(page, "#sweep-headline", /^Best/), ranked.headline);
      assert.deepEqual(
        await column("Job"),
        ranked.runs.map(({ id }) => id),
      );
      assert.equal(await page.locator("#sweep circle").count(), 12);

      await page.locator("#sweep th button", { hasText: "argument 2" }).click();
      assert.equal((await column("argument 2")).join(" "), "3 3 3 6 6 6 12 12 12 24 24 24");
      await page.locator('[data-choose="11"]').click();
      await page.locator('[data-choose="0"]').click();
      await textLike(page, "#comparison", /^BEFORE is place 1 [^]*AFTER is slower[^]*Set-up/);

      await page.locator("#sweep a", { hasText: best.id }).click();
      const setup = await textLike(page, "#setup", new RegExp(`^Job\\s*${best.id}`));
      assert.match(setup, new RegExp(`shapes locks ${best.setup["argument 2"]}\\n`));
      assert.match(setup, new RegExp(`STARPU_NCPU=${best.setup["STARPU_NCPU"]} [^]*day=<b>1</b>`));
      await screenshot(page, "sweep");
      assert.equal(problems.join("\n"), "");
    }
  },
);

test("a run that cannot be read is named beside the others", needsSweep, async (context) => {
  const folder = newFolder();
  cpSync(SWEEP, folder, { recursive: true });
  const run = readdirSync(folder).find((name) => /^\d{8}T/.test(name)) ?? "";
  writeFileSync(join(folder, run, "summary.json"), "{");
  const { page } = await visit(context, ["open", folder]);
  await textLike(page, "#unreadable", new RegExp(`^Not shown: .*${run}`));
  await textLike(page, "#jobs h2", /^11 jobs/);
});

test(
  "a link opens a job that is older than those which a service lists",
  needsSweep,
  async (context) => {
    const output = newFolder();
    cpSync(SWEEP, output, { recursive: true, preserveTimestamps: true });
    const config = "[watch]\npast_runs = 2";
    const { daemon, page } = await visit(context, ["watch", newFolder()], { config, output });
    await textLike(page, "#jobs h2", /^2 earlier jobs/);
    const [{ job }] = JSON.parse(fxtail("summary", "--json", SWEEP)).traces;
    await page.goto(`${daemon.url}/#${new URLSearchParams({ job })}`);
    await textLike(page, "#setup", new RegExp(`^Job\\s*${job}`));
    await textLike(page, "#jobs h2", /^3 earlier jobs/);
  },
);

test("a trace's page has the curve and the kernels that predict gives", async (context) => {
  const path = unpackSick("shape_cholesky_on4");
  /** @type {import("../../page/messages.js").Prediction} */
  const prediction = JSON.parse(fxtail("predict", "--json", path));
  const { page, problems } = await visit(context, ["open", path]);
  const text = await textLike(page, "#prediction", /Halving a kernel would save\s+main[^]*side/);
  assert.ok(prediction.sentences.every((sentence) => text.includes(sentence)));
  assert.equal(await page.locator("#prediction circle").count(), prediction.scaling?.points.length);
  await screenshot(page, "prediction");
  assert.equal(problems.join("\n"), "");
});
