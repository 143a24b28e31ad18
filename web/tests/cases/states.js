// How the page shows the state of a job, and of its link to fxtail.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import { newFolder, unpack, waitFor } from "../harness.js";
import { startProxy } from "../proxy.js";
import {
  browse,
  drawn,
  figure,
  hoverUntil,
  look,
  picture,
  reach,
  screenshot,
  serve,
  startJob,
  textLike,
  visit,
} from "../steps.js";

test("the demo's figures move and are the API's", async (context) => {
  const { daemon, page, problems } = await visit(context, ["demo"], { scheme: "dark" });
  const before = await waitFor("tasks", () => figure(page, "executed"));
  const first = await picture(page);
  const api = await waitFor(
    "more tasks",
    async () => (await daemon.traces())[0].tasks_executed ?? 0,
  );
  const shown = await waitFor("the page to pass the API", async () => {
    const executed = await figure(page, "executed");
    return executed > Math.max(api, before) ? executed : 0;
  });
  assert.ok(shown <= Number((await daemon.traces())[0].tasks_executed));
  await waitFor("the timeline to move", async () => (await picture(page)) !== first);
  for (const title of [
    "CUDA workers",
    "Ready and submitted",
    "Floating-point",
    "Bandwidth",
    "Memory",
  ]) {
    await page.locator("figure", { hasText: title }).locator("canvas").waitFor();
  }
  // The live text above may grow, and move another lane under the pointer. A pause holds it still.
  await page.getByRole("button", { name: "Pause" }).click();
  assert.match(await hoverUntil(page, 8, /Job id/), /^(POTRF|TRSM|SYRK|GEMM)\s+Worker\s+CUDA0_0/);
  await screenshot(page, "live");
  assert.equal(problems.join("\n"), "");
});

test("waiting, live, stale and disconnected differ, and the page reconnects", async (context) => {
  const [folder, config] = [newFolder(), "[watch]\nstale_after = '2s'"];
  const { daemon, page, problems } = await visit(context, ["watch", folder], { config });
  await page.locator("#waiting li").first().waitFor();
  await reach(page, "waiting");

  const trace = join(folder, "prof_file_user_0");
  const job = startJob(context, folder);
  const isGreen = (/** @type {number[]} */ [red, green, blue]) => green > red && green > blue;
  assert.ok(isGreen(await reach(page, "healthy")));
  job.fallSilent();
  assert.ok(!isGreen(await reach(page, "stale")));
  assert.equal(problems.join("\n"), "");

  await daemon.stop();
  assert.ok(!isGreen(await reach(page, "disconnected")));
  assert.ok(await page.locator("#outage").isVisible());
  job.shutDown();
  await serve(context, ["watch", trace], { config, port: daemon.port });
  await page.locator("body[data-state=finished]").waitFor();
  assert.equal(await figure(page, "executed"), job.tasks);
  assert.deepEqual(
    problems.filter(
      (problem) => !/WebSocket|ERR_CONNECTION|connection to the server/.test(problem),
    ),
    [],
  );
});

test("a running job turns grey without its daemon, even while a finished one is shown", async (context) => {
  const folder = newFolder();
  const command = ["watch", folder, ...unpack("1.4.7-paused")];
  const { daemon, page } = await visit(context, command);
  startJob(context, folder);
  await page.locator(".job[data-state=finished]").click();
  // These tasks began before tracing did.
  const untimed = page.locator("#tasks tr", { hasText: "unknown" }).locator("td");
  await untimed.first().waitFor();
  assert.doesNotMatch((await untimed.allTextContents()).slice(-2).join(), /\d/);
  await daemon.stop();
  await page.locator("body[data-state=disconnected]").waitFor();
  assert.match(await page.locator("#run").evaluate((run) => getComputedStyle(run).filter), /gray/);
});

test("once fxtail has ended with its job, the page says how to open it, and guesses nothing", async (context) => {
  const { daemon, page } = await visit(context, ["watch", ...unpack("1.4.7-mpi-cholesky")]);
  await textLike(page, "#ranks-seen", /4 of 4/);
  await drawn(page);
  await daemon.end();
  const notice = await textLike(page, "#outage", /The job is over/);
  assert.ok(notice.endsWith(`fxtail open ${daemon.output}`) && !/trying/.test(notice), notice);
  await page.locator("a.rank[aria-current=false]").first().click();
  await textLike(page, "#detail", /cannot be loaded/);
  await waitFor("hatched lanes", async () => (await look(page, 0.5, 8)) === "unknown");
  await screenshot(page, "ended");
});

test("a wrong token and a changed one are named, and neither stays in the address", async (context) => {
  const command = ["watch", ...unpack("1.4.7-opencl")];
  const [first, second] = ["a", "b"].map((letter) => letter.repeat(32));
  const daemon = await serve(context, command, { token: first });
  const { page } = await browse(context, `${daemon.url}/?token=${second}`);
  await textLike(page, "form", /wrong|not the/i);
  assert.ok(!page.url().includes(second), page.url());
  const signIn = async (/** @type {string} */ token) => {
    await page.locator("input[name=token]").fill(token);
    await page.keyboard.press("Enter");
    await page.locator("body[data-state=finished]").waitFor();
    assert.ok(!page.url().includes(token), page.url());
  };
  await signIn(` ${first} `);
  await page.goto(`${daemon.url}/?token=${second}`);
  assert.equal(page.url(), `${daemon.url}/`);
  await daemon.stop();
  await serve(context, command, { token: second, port: daemon.port });
  await textLike(page, "#outage", /token has changed/);
  await page.locator("#outage a").click();
  await signIn(second);
});

test("a viewer too many is told so, and gets in when another leaves", async (context) => {
  const config = "[server]\nmax_viewers = 1";
  const { daemon, page: first } = await visit(context, ["watch", ...unpack("1.4.7-opencl")], {
    config,
  });
  await reach(first, "finished");
  const { page } = await browse(context, daemon.url);
  await textLike(page, "#outage", /too many viewers.*max_viewers/);
  await first.goto("about:blank");
  await reach(page, "finished");
});

test("the page works behind a path prefix, and in both themes", async (context) => {
  const daemon = await serve(context, ["watch", ...unpack("1.4.7-out-of-core")]);
  const prefix = "/node/7";
  const proxy = await startProxy(prefix, Number(daemon.port));
  const { page, problems } = await browse(context, `http://127.0.0.1:${proxy}${prefix}/`);
  await page.locator("figure", { hasText: "Bandwidth" }).locator("canvas").waitFor();
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.locator("#theme").click();
  assert.notEqual(await background(), light);
  assert.equal(problems.join("\n"), "");
});

test("the page says how many jobs are hidden from its user", async (context) => {
  const { page, problems } = await visit(context, ["watch", newFolder()]);
  await reach(page, "waiting");
  assert.ok(await page.locator("#hidden-jobs").isHidden());
  // The browser runs as the daemon's own user, from whom nothing is hidden.
  await page.routeWebSocket(/\/ws$/, (client) => {
    client.connectToServer().onMessage((text) => {
      client.send(String(text).replace('"hidden_jobs":0', '"hidden_jobs":2'));
    });
  });
  await page.reload();
  await page.getByText("2 jobs are hidden from you").waitFor();
  await screenshot(page, "hidden-jobs");
  assert.equal(problems.join("\n"), "");
});
