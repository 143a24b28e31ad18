// Reports, and the results of finished runs.

import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import { fxtail, newFolder, unpack, waitFor } from "../harness.js";
import {
  browse,
  drawn,
  figure,
  look,
  pointAt,
  screenshot,
  scripted,
  serve,
  textLike,
  visit,
} from "../steps.js";

/** @param {string[]} paths */
function reportOf(...paths) {
  const file = join(newFolder(), "report.html");
  fxtail("report", ...paths, "-o", file);
  return file;
}

test("a report works from its file alone, and keeps odd names as text", async (context) => {
  const [path] = unpack("1.4.7-odd-names");
  const file = reportOf(path);
  /** @type {import("../../page/messages.js").Trace} */
  const summary = JSON.parse(fxtail("summary", "--json", path)).traces[0];
  rmSync(path);
  assert.equal(readFileSync(file, "utf8").match(/<\/script/gi)?.length, 3);
  const { page, problems } = await browse(context, pathToFileURL(file).href);
  await drawn(page);
  assert.equal(await figure(page, "executed"), 45);
  const names = await page.locator("#tasks td.name").allTextContents();
  const markup = summary.task_details.filter(({ name }) => /<\w+.*>/.test(name));
  assert.ok(markup.length > 0 && markup.every(({ name }) => names.includes(name)));
  assert.equal(await page.locator("#run :is(script, img), .task-name > * > *").count(), 0);
  const row = page.locator("#tasks tr", { hasText: markup[0].name });
  await row.locator("[data-longest]").click();
  assert.ok((await textLike(page, "#tooltip:visible", /Job id/)).startsWith(markup[0].name));
  await screenshot(page, "report");
  assert.equal(problems.join("\n"), "");
});

test("a report draws the same timeline, details and means as the served page", async (context) => {
  const paths = unpack("1.4.7-simulated-gpus");
  const served = await visit(context, ["open", ...paths]);
  const report = await browse(context, pathToFileURL(reportOf(...paths)).href);
  const seen = [];
  for (const { page } of [served, report]) {
    await page.bringToFront();
    await drawn(page);
    const pixels = await page
      .locator("#lanes")
      .evaluate((/** @type {HTMLCanvasElement} */ canvas) =>
        [
          ...new Uint32Array(
            canvas.getContext("2d")?.getImageData(0, 0, canvas.width, 40).data.buffer ??
              new ArrayBuffer(0),
          ),
        ].filter((_, at) => at % 7 === 0),
      );
    const means = await page.locator("figure .legend").first().innerText();
    seen.push({
      pixels,
      means: means.match(/busy\s*\d+%/)?.[0],
      details: await pointAt(page, 0.4, 80, /Job id/),
    });
  }
  const [first, second] = seen;
  assert.deepEqual([first.means, first.details], [second.means, second.details]);
  const differing = first.pixels.filter((pixel, at) => pixel !== second.pixels[at]);
  assert.ok(differing.length < first.pixels.length / 200, `${differing.length} pixels differ`);
  assert.equal(report.problems.join("\n"), "");
});

test("a result shows single tasks while its trace is there, and its whole run when that is deleted", async (context) => {
  const path = scripted(1, (trace) => {
    for (let job = 0; job < 200_000; job++) {
      trace.at(job / 1e4).start(job + 1, 0, "step");
      trace.at((job + (job === 30_000 ? 0.9 : 0.8)) / 1e4).end(job + 1, 0);
    }
  });
  const daemon = await serve(context, ["watch", path]);
  await waitFor("the result", async () => (await daemon.traces())[0]?.status === "finished");
  await daemon.end();
  const zoomIn = async () => {
    const { page, problems } = await visit(context, ["open", daemon.output]);
    await drawn(page);
    assert.equal(await figure(page, "executed"), 200_000);
    assert.equal(await look(page, 0.15, 8), "task");
    await page.locator("[data-longest]").click();
    return { page, problems };
  };
  const close = await zoomIn();
  await textLike(close.page, "#tooltip:visible", /^step[^]*Job id\s+30001[^]*90 µs/);
  await pointAt(close.page, 0.28, 8, /Job id\s+30000/);
  await close.page.close();

  rmSync(dirname(path), { recursive: true });
  const { page, problems } = await zoomIn();
  await textLike(page, "#detail", /drawn as one/);
  await textLike(page, "#tooltip:visible", /^\d+ tasks, such as step/);
  await screenshot(page, "merged");
  assert.equal(problems.join("\n"), "");
});
