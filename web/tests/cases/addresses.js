// Which job the page shows: by its link, by Back, or by itself.

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { newFolder, unpack, waitFor } from "../harness.js";
import { drawn, figure, reach, screenshot, serve, startJob, textLike, visit } from "../steps.js";

const BRIEF = "[watch]\nlinger = '1s'\nstale_after = '1s'";

test("a link to an ended job opens it after its linger and after a restart, and never another job", async (context) => {
  const folder = newFolder();
  const { daemon, page } = await visit(context, ["watch", folder], { config: BRIEF });
  const job = startJob(context, folder);
  await waitFor("tasks", () => figure(page, "executed"));
  const [{ id }] = await daemon.traces();
  job.shutDown();
  startJob(context, folder, "prof_file_other_0");
  await waitFor("the first job's linger to pass", async () => {
    const metrics = await (await fetch(`${daemon.url}/metrics`)).text();
    return metrics.includes("prof_file_other_0") && !metrics.includes("prof_file_user_0");
  });
  const follow = async (/** @type {string} */ link) => {
    await page.goto("about:blank");
    await page.goto(`${daemon.url}/#${new URLSearchParams({ trace: link })}`);
  };
  await follow(id);
  await drawn(page);
  assert.equal(await figure(page, "executed"), job.tasks);

  await daemon.end();
  rmSync(join(folder, "prof_file_user_0"));
  await serve(context, ["watch", folder], {
    config: BRIEF,
    port: daemon.port,
    output: daemon.output,
  });
  await follow(id);
  await drawn(page);
  assert.equal(await figure(page, "executed"), job.tasks);

  await follow("no-such-run");
  await textLike(page, "#waiting", /This job is not here\s+no-such-run/);
  assert.ok(await page.locator("#shown").isHidden());
  await screenshot(page, "not-found");
});

test("a finished trace that was named stays, whatever the linger", async (context) => {
  const folder = newFolder();
  const command = ["watch", folder, ...unpack("1.4.7-opencl")];
  const { daemon, page } = await visit(context, command, { config: BRIEF });
  await drawn(page);
  const [named] = await daemon.traces();
  // A job that ends later tells when a linger has passed.
  const isServed = async () =>
    (await (await fetch(`${daemon.url}/metrics`)).text()).includes("prof_file_later_0");
  const later = startJob(context, folder, "prof_file_later_0");
  await waitFor("the later job", isServed);
  later.shutDown();
  await waitFor("the later job to leave", async () => !(await isServed()));
  await page.goto(`${daemon.url}/#${new URLSearchParams({ trace: named.id })}`);
  await waitFor(
    "the named trace",
    async () => (await figure(page, "executed")) === named.tasks_executed,
  );
  assert.ok(await page.locator("#outage").isHidden());
});

test("an aborted job is shown first, Back returns to it, and the focus stays while the list re-sorts", async (context) => {
  const folder = newFolder();
  const command = ["watch", folder, ...unpack("1.4.7-opencl")];
  const { daemon, page, problems } = await visit(context, command);
  const job = startJob(context, folder);
  const victim = startJob(context, folder, "prof_file_killed_0");
  await waitFor("three runs", async () => (await daemon.traces()).length === 3);
  victim.kill();
  await textLike(page, ".job .badge", /^Aborted\n(?!Finished)\w+\nFinished$/);
  await reach(page, "aborted");
  const aborted = await figure(page, "executed");
  await screenshot(page, "jobs");

  const finished = page.locator(".job[data-state=finished]");
  const link = await finished.getAttribute("href");
  await finished.focus();
  await page.keyboard.press("Enter");
  await reach(page, "finished");
  await page.goBack();
  await reach(page, "aborted");
  assert.equal(await figure(page, "executed"), aborted);

  await page.locator(`.job[href="${link}"]`).focus();
  startJob(context, folder, "prof_file_second_0");
  job.shutDown();
  await textLike(page, ".job .badge", /^Aborted\n\w+\nFinished\nFinished$/);
  assert.equal(await page.evaluate(() => document.activeElement?.getAttribute("href")), link);
  assert.equal(problems.join("\n"), "");
});
