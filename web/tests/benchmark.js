// How smooth the page stays, and what it costs, beside a synthetic job.
// usage: FXTAIL=target/release/fxtail node web/tests/benchmark.js [WORKERS] [TASKS_PER_SECOND]

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { launchBrowser, newFolder, openPage, startDaemon } from "./harness.js";
import { SyntheticJob } from "./synthetic.js";

const [workers = 256, tasksPerSecond = 100_000] = process.argv.slice(2).map(Number);
const SECONDS = 5;
const CLOCK_TICKS_PER_SECOND = 100;

const folder = newFolder();
const daemon = await startDaemon(["watch", "--no-paje", folder]);
const browser = await launchBrowser();
const { page, problems } = await openPage(browser, daemon.url, { scheme: "dark" });
const devtools = await page.context().newCDPSession(page);
await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
await devtools.send("Network.enable");
let received = 0;
devtools.on(
  "Network.webSocketFrameReceived",
  ({ response }) => (received += response.payloadData.length),
);
const job = new SyntheticJob(join(folder, "prof_file_user_0"), workers, tasksPerSecond);

const results = [];
for (const span of ["2 s", "10 s", "Whole run"]) {
  await page.getByRole("button", { name: span, exact: true }).click();
  await sleep(2000);
  const before = await counters();
  const gaps = await page.evaluate(frameGaps, SECONDS);
  const after = await counters();
  const rate = (/** @type {keyof typeof before} */ key) =>
    (after[key] - before[key]) / (after.seconds - before.seconds);
  results.push({
    span,
    "tasks/s": Math.round(rate("tasks")),
    "frames/s": Math.round(gaps.length / SECONDS),
    "99% gap, ms": Math.round(gaps.sort((a, b) => a - b)[Math.floor(gaps.length * 0.99)]),
    "page, % of a core": Math.round(100 * rate("page")),
    "daemon, %": Math.round(100 * rate("daemon")),
    "kB/s": Math.round(rate("received") / 1000),
    "data age": await page.locator("#age").innerText(),
  });
}
console.table(results);
console.log(daemonFile("status").match(/VmHWM.*/)?.[0], ...problems);
if (process.env.SCREENSHOTS)
  await page.screenshot({ path: join(process.env.SCREENSHOTS, "many-workers.png") });
job.shutDown();
await Promise.all([browser.close(), daemon.stop()]);

async function counters() {
  const { metrics } = await devtools.send("Performance.getMetrics");
  const [user, system] = daemonFile("stat").split(" ").slice(13, 15).map(Number);
  return {
    seconds: performance.now() / 1000,
    tasks: job.tasks,
    received,
    page: metrics.find(({ name }) => name === "TaskDuration")?.value ?? NaN,
    daemon: (user + system) / CLOCK_TICKS_PER_SECOND,
  };
}

/** @param {string} name */
function daemonFile(name) {
  return readFileSync(`/proc/${daemon.process.pid}/${name}`, "utf8");
}

/**
 * Runs in the page: the milliseconds between its frames.
 * @param {number} seconds
 */
async function frameGaps(seconds) {
  const times = [await new Promise(requestAnimationFrame)];
  while (performance.now() < times[0] + 1000 * seconds)
    times.push(await new Promise(requestAnimationFrame));
  return times.slice(1).map((time, index) => time - times[index]);
}
