// Diagnoses, and the figures of the task graph.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import { newFolder, unpack, unpackSick, waitFor } from "../harness.js";
import { chartFigures, drawn, picture, pointAt, screenshot, textLike, visit } from "../steps.js";
import { TraceFile } from "../trace-file.js";

test("a further diagnosis stays open while the figures are renewed", async (context) => {
  const { page, problems } = await visit(context, ["watch", unpackSick("misplaced_tasks")]);
  await drawn(page);
  const further = page.locator("#status details").first();
  await further.locator("summary").click();
  // The page renews its text when the table is sorted, as it does by itself.
  await page.getByRole("button", { name: "Name", exact: true }).click();
  await page.locator("th[aria-sort=ascending]").waitFor();
  assert.ok(await further.locator(".advice").isVisible());
  assert.equal(problems.join("\n"), "");
});

test("a hang says what it waits for", async (context) => {
  const { page } = await visit(context, ["open", unpackSick("hang_after_ctrl_c")]);
  await textLike(page, ".waits-for", /Task\s*hang\s[^]*Stuck since/);
  await drawn(page);
  await screenshot(page, "hang");
});

test("a hang's stacks can be opened, and their names stay text", async (context) => {
  const frame = { function: "solve<b>", file: "a.cpp", line: 42, module: "a", is_runtime: false };
  const stacks = [{ ranks: [0, 1], threads: 2, frames: [frame] }];
  const prepare = (/** @type {import("playwright-core").Page} */ page) =>
    page.routeWebSocket(/ws$/, (socket) => {
      socket.connectToServer().onMessage((text) => {
        const message = JSON.parse(String(text));
        for (const trace of message.traces ?? []) trace.diagnoses[0].stacks = stacks;
        socket.send(JSON.stringify(message));
      });
    });
  const { page } = await visit(context, ["open", unpackSick("hang_after_ctrl_c")], { prepare });
  await textLike(page, ".stack summary", /^2 threads of ranks 0–1 in solve<b> \(a\.cpp:42\)$/);
  await page.locator(".stack summary").click();
  await textLike(page, ".stack li", /^solve<b> \(a\.cpp:42\)$/);
});

test("the bounds are summary's, and the chain and an outlier can be shown on the timeline", async (context) => {
  const { daemon, page, problems } = await visit(context, [
    "watch",
    ...unpack("1.4.7-simulated-gpus"),
  ]);
  await drawn(page);
  const [{ graph }] = await daemon.traces();
  assert.ok(graph);
  const bounds = await textLike(page, "#bounds", /Area bound\s+1\.15 s/);
  assert.ok(bounds.includes(graph.sentence.replaceAll("`", "")), bounds);
  assert.ok((await page.locator("#chain").innerText()).includes(graph.chain.sentence));

  const plain = await picture(page);
  await page.getByRole("button", { name: "Show on the timeline" }).click();
  await waitFor("the chain", async () => (await picture(page)) !== plain);
  await screenshot(page, "chain");
  await page.locator("[data-outlier]").first().click();
  const { job, worker } = graph.outliers[0].longest;
  await textLike(
    page,
    "#tooltip:visible",
    new RegExp(`Worker\\s+${worker}\\s+Job id\\s+${job}\\s`),
  );
  assert.equal(problems.join("\n"), "");
});

test("iterations, the program's events and the time left are shown", async (context) => {
  const folder = newFolder();
  const { page, problems } = await visit(context, ["watch", folder]);
  const trace = new TraceFile(join(folder, "prof_file_user_0"), 1);
  for (let job = 0; job < 400; job++) trace.submit(job + 1, Math.floor(job / 10));
  for (let job = 0; job < 200; job++) {
    if (job === 100) trace.event("checkpoint <b>");
    trace.at(job / 10).take(job + 1);
    trace.start(job + 1, 0, "step");
    trace.at((job + 1) / 10).end(job + 1, 0);
  }
  trace.flush();
  await textLike(page, "#status", /Iteration\s+19\s+1 s each[^]*Time left[^]*≈ 2\d s/);
  await pointAt(page, 0.25, 38, /^Iteration 5\s+Start\s+5\.000 s/);
  await pointAt(page, 0.5, 56, /^checkpoint <b>\s+Start\s+10\.000 s/);
  assert.ok(
    Math.abs((await chartFigures(page))["Time per iteration"]["from start to start"] - 1) < 1e-6,
  );
  await screenshot(page, "iterations");
  assert.equal(problems.join("\n"), "");
});

test("the account's shares and the gain are summary's, and the curves have its causes", async (context) => {
  const { daemon, page, problems } = await visit(context, ["open", unpackSick("data_locks")]);
  await drawn(page);
  const [{ account, diagnoses }] = await daemon.traces();
  assert.ok(account);
  for (const part of ["executing", "data_locks"]) {
    const share = `${Math.round(100 * (account.kinds[0].shares[part] ?? 0))}%`;
    const row = await page.locator(`#account [data-part="cpu ${part}"]`).innerText();
    assert.ok(row.endsWith(share), `${row} is not ${share}`);
  }
  const gain = Math.round(1000 * (diagnoses[0].gain_seconds ?? 0));
  await textLike(page, "#status", new RegExp(`arbiter[^]*would save at most ${gain} ms`));
  const curves = await textLike(page, "#charts", /locks on data\s*7\d%/);
  assert.doesNotMatch(curves, /low parallelism\s*\d\d%/);
  await screenshot(page, "account");
  assert.equal(problems.join("\n"), "");
});
