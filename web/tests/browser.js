// Drives the page in Chromium. With SCREENSHOTS set to a folder, it leaves a picture of each state.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { after, test } from "node:test";

import { launchChromium, newFolder, openPage, startDaemon, unpack, waitFor } from "./harness.js";
import { SyntheticJob } from "./synthetic.js";

/** @import { Page } from "playwright-core" */
/** @import { TestContext } from "node:test" */

const browser = await launchChromium();
after(() => browser.close());

/**
 * @param {TestContext} context
 * @param {string[]} command
 * @param {{ config?: string, scheme?: "light" | "dark" }} settings
 */
async function visit(context, command, { config, scheme } = {}) {
  const daemon = await startDaemon(command, { config });
  context.after(daemon.stop);
  const { page, problems } = await openPage(browser, daemon.url, scheme);
  context.after(() => page.close());
  return { daemon, page, problems };
}

/**
 * @param {Page} page
 * @param {string} name
 */
async function screenshot(page, name) {
  const folder = process.env.SCREENSHOTS;
  if (folder) await page.screenshot({ path: join(folder, `${name}.png`), fullPage: true });
}

/**
 * Waits for a state, and returns its colour as red, green and blue.
 * @param {Page} page
 * @param {string} state
 */
async function reach(page, state) {
  // In one step, since the state may pass.
  const colour = await waitFor(`the state ${state}`, () =>
    page.evaluate((state) => {
      const card = document.querySelector(`body[data-state=${state}] #status`);
      return card ? getComputedStyle(card).borderLeftColor : "";
    }, state),
  );
  await screenshot(page, state);
  return (colour.match(/\d+/g) ?? []).map(Number);
}

/**
 * @param {Page} page
 * @param {string} id
 */
async function figure(page, id) {
  return Number((await page.locator(`#${id}`).innerText()).replaceAll(",", ""));
}

/** @param {Page} page */
function picture(page) {
  return page
    .locator("#lanes")
    .evaluate((/** @type {HTMLCanvasElement} */ canvas) => canvas.toDataURL());
}

/**
 * Moves the pointer along a lane until the tooltip matches.
 * @param {Page} page
 * @param {number} y
 * @param {RegExp} wanted
 */
function hoverUntil(page, y, wanted) {
  let x = 0;
  return waitFor(`a tooltip like ${wanted}`, async () => {
    const text = await page.locator("#tooltip").innerText();
    if (wanted.test(text)) return text;
    await page.locator("#lanes").hover({ position: { x: 120 + (x = (x + 233) % 1200), y } });
    return undefined;
  });
}

test("the demo's figures move and are the API's", async (context) => {
  const { daemon, page, problems } = await visit(context, ["demo"], { scheme: "dark" });
  const before = await waitFor("tasks", () => figure(page, "executed"));
  const drawn = await picture(page);
  const api = await waitFor(
    "more tasks",
    async () => (await daemon.traces())[0].tasks_executed ?? 0,
  );
  const shown = await waitFor("the page to pass the API", async () => {
    const executed = await figure(page, "executed");
    return executed > Math.max(api, before) ? executed : 0;
  });
  assert.ok(shown <= Number((await daemon.traces())[0].tasks_executed));
  await waitFor("the timeline to move", async () => (await picture(page)) !== drawn);
  for (const title of [
    "CUDA workers",
    "Ready and submitted",
    "Floating-point",
    "Bandwidth",
    "Memory",
  ]) {
    await page.locator("figure", { hasText: title }).locator("canvas").waitFor();
  }
  assert.match(await hoverUntil(page, 8, /Job id/), /^(POTRF|TRSM|SYRK|GEMM)\s+Worker\s+CUDA0_0/);
  await screenshot(page, "live");
  assert.equal(problems.join("\n"), "");
});

// The demo would not do: on a slow machine its round may end meanwhile.
test("the timeline can be steered, by pointer and by keys", async (context) => {
  const [folder, config] = [newFolder(), "[output]\npaje = false"];
  const { page, problems } = await visit(context, ["watch", folder], { config });
  const job = new SyntheticJob(join(folder, "prof_file_user_0"), 8, 200);
  context.after(() => job.fallSilent());
  await waitFor("four seconds of tasks", async () => (await figure(page, "executed")) > 800);
  await page.getByRole("button", { name: "2 s", exact: true }).click();
  await page.getByRole("button", { name: "Pause" }).click();
  await waitFor("the timeline to rest while the figures go on", async () => {
    const [paused, executed] = [await picture(page), await figure(page, "executed")];
    await waitFor("more tasks", async () => (await figure(page, "executed")) !== executed);
    return (await picture(page)) === paused;
  });
  const gestures = [
    () => page.locator("#lanes").dblclick(),
    () =>
      page.locator("#lanes").dragTo(page.locator("#lanes"), { targetPosition: { x: 900, y: 50 } }),
    () => page.getByRole("button", { name: "gemm" }).click(),
    () => page.keyboard.press("-"),
    () => page.keyboard.press(" "),
  ];
  for (const gesture of gestures) {
    const resting = await picture(page);
    await gesture();
    await waitFor(`an effect of ${gesture}`, async () => (await picture(page)) !== resting);
  }
  await page.getByRole("button", { name: "Pause" }).waitFor();
  assert.equal(problems.join("\n"), "");
});

test("odd names stay text, and a finished run's figures equal the API's", async (context) => {
  const { daemon, page, problems } = await visit(context, ["watch", ...unpack("1.4.7-odd-names")]);
  await page.locator("#names button").first().waitFor();
  await reach(page, "finished");
  const [trace] = await daemon.traces();
  const shown = await Promise.all(
    ["executed", "running", "ready", "submitted"].map((id) => figure(page, id)),
  );
  assert.deepEqual(shown, [45, trace.running, trace.ready, trace.submitted]);
  assert.equal(trace.tasks_executed, 45);

  await page.getByRole("button", { name: "Name", exact: true }).click();
  const names = await page.locator("#tasks td.name").allTextContents();
  const counts = await page.locator("#tasks td:nth-child(3)").allTextContents();
  assert.deepEqual(
    counts.map(Number),
    trace.task_details.map((task) => task.count),
  );
  const markup = trace.task_details.filter(({ name }) => /<\w+.*>/.test(name));
  assert.ok(markup.length > 0 && markup.every(({ name }) => names.includes(name)));
  assert.equal(
    await page.locator("#run :is(script, img), :is(td.name, #names button) :not(.swatch)").count(),
    0,
  );
  assert.equal(problems.join("\n"), "");
});

test("waiting, live, stale and disconnected differ, and the page reconnects", async (context) => {
  const [folder, config] = [newFolder(), "[watch]\nstale_after = '2s'\n[output]\npaje = false"];
  const { daemon, page, problems } = await visit(context, ["watch", folder], { config });
  await page.locator("#waiting li").first().waitFor();
  await reach(page, "waiting");

  const trace = join(folder, "prof_file_user_0");
  const job = new SyntheticJob(trace, 256, 5000);
  await hoverUntil(page, 511, /CPU255/);
  const isGreen = (/** @type {number[]} */ [red, green, blue]) => green > red && green > blue;
  assert.ok(isGreen(await reach(page, "healthy")));
  job.fallSilent();
  assert.ok(!isGreen(await reach(page, "stale")));
  assert.equal(problems.join("\n"), "");

  await daemon.stop();
  assert.ok(!isGreen(await reach(page, "disconnected")));
  assert.ok(await page.locator("#outage").isVisible());
  job.shutDown();
  const restarted = await startDaemon(["watch", trace], { config, port: new URL(daemon.url).port });
  context.after(restarted.stop);
  await page.locator("body[data-state=finished]").waitFor();
  assert.equal(await figure(page, "executed"), job.tasks);
  assert.deepEqual(
    problems.filter((problem) => !problem.startsWith("WebSocket connection")),
    [],
  );
});

test("jobs are listed worst first, with the ranks of an MPI job side by side", async (context) => {
  const traces = ["1.4.7-mpi-cholesky", "1.4.7-killed", "1.2.11-mpi-cholesky"].flatMap(unpack);
  const config = "[watch]\nstale_after = '1s'\n[output]\npaje = false";
  const { daemon, page, problems } = await visit(context, ["watch", ...traces], { config });
  await waitFor("three jobs, the killed one first", async () => {
    const badges = await page.locator(".job .badge").allTextContents();
    return /^(stale|aborted),finished,finished$/.test(badges.join());
  });
  assert.deepEqual(await page.locator(".chip").allTextContents(), [..."01230123"]);
  const rank = (await daemon.traces()).find(({ path }) => path === traces[2]);
  await page.locator(`.chip[href="#${new URLSearchParams({ trace: rank?.id ?? "" })}"]`).click();
  await page.locator("figure", { hasText: "MPI traffic" }).locator("canvas").waitFor();
  assert.equal(await figure(page, "executed"), rank?.tasks_executed);
  const tops = await page
    .locator(".rank")
    .evaluateAll((cards) => cards.map((card) => card.getBoundingClientRect().top));
  assert.deepEqual(tops, Array(4).fill(tops[0]));
  await screenshot(page, "ranks");
  assert.equal(problems.join("\n"), "");
});

test("a running job turns grey without its daemon, even while a finished one is shown", async (context) => {
  const [folder, config] = [newFolder(), "[output]\npaje = false"];
  const command = ["watch", folder, ...unpack("1.4.7-paused")];
  const { daemon, page } = await visit(context, command, { config });
  const job = new SyntheticJob(join(folder, "prof_file_user_0"), 8, 200);
  context.after(() => job.fallSilent());
  await page.locator(".job[data-state=finished]").click();
  // These tasks began before tracing did.
  const untimed = page.locator("#tasks tr", { hasText: "unknown" }).locator("td");
  await untimed.first().waitFor();
  assert.doesNotMatch((await untimed.allTextContents()).slice(-2).join(), /\d/);
  await daemon.stop();
  await page.locator("body[data-state=disconnected]").waitFor();
  assert.match(await page.locator("#run").evaluate((run) => getComputedStyle(run).filter), /gray/);
});

test("the page works behind a path prefix, on a phone, and in both themes", async (context) => {
  const daemon = await startDaemon(["watch", ...unpack("1.4.7-out-of-core")]);
  context.after(daemon.stop);
  const prefix = "/node/7";
  const proxy = await startProxy(prefix, Number(new URL(daemon.url).port));
  const { page, problems } = await openPage(browser, `http://127.0.0.1:${proxy}${prefix}/`);
  context.after(() => page.close());
  await page.setViewportSize({ width: 400, height: 800 });
  await page.locator("figure", { hasText: "Bandwidth" }).locator("canvas").waitFor();
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 400);
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.locator("#theme").click();
  assert.notEqual(await background(), light);
  await screenshot(page, "phone");
  assert.equal(problems.join("\n"), "");
});

/**
 * A reverse proxy that serves the daemon under a prefix, and nothing else. Returns its port.
 * @param {string} prefix
 * @param {number} port
 */
async function startProxy(prefix, port) {
  const host = "127.0.0.1";
  const inner = (url = "") => (url.startsWith(prefix) ? url.slice(prefix.length) : "/outside");
  const server = createServer(({ url, headers }, response) => {
    forward({ host, port, path: inner(url), headers }, (answer) => {
      answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers));
    }).end();
  });
  server.on("upgrade", ({ url, headers }, socket) => {
    const daemon = connect(port, host);
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    daemon.write(`GET ${inner(url)} HTTP/1.1\r\n${lines.join("")}\r\n`);
    daemon
      .on("error", () => socket.destroy())
      .pipe(socket.on("error", () => daemon.destroy()))
      .pipe(daemon);
  });
  await once(server.unref().listen(0, host), "listening");
  return /** @type {import("node:net").AddressInfo} */ (server.address()).port;
}
