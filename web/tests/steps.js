// The browser that all tests share, and the steps that they take in it.

import { join } from "node:path";
import { after } from "node:test";

import { launchBrowser, newFolder, openPage, startDaemon, waitFor } from "./harness.js";
import { SyntheticJob } from "./synthetic.js";
import { TraceFile } from "./trace-file.js";

/** @import { Page } from "playwright-core" */
/** @import { TestContext } from "node:test" */
/** @import { DaemonSettings, PageSettings } from "./harness.js" */

/** The width of the lanes' labels on a wide screen. */
export const GUTTER = 112;

const browser = await launchBrowser();
after(() => browser.close());

/**
 * @param {TestContext} context
 * @param {string[]} command
 * @param {DaemonSettings} settings
 */
export async function serve(context, command, settings = {}) {
  const daemon = await startDaemon(
    command[0] === "watch" ? [...command, "--no-paje"] : command,
    settings,
  );
  context.after(daemon.stop);
  return daemon;
}

/**
 * @param {TestContext} context
 * @param {string} url
 * @param {PageSettings} settings
 */
export async function browse(context, url, settings = {}) {
  const opened = await openPage(browser, url, settings);
  context.after(() => opened.page.close());
  return opened;
}

/**
 * @param {TestContext} context
 * @param {string[]} command
 * @param {DaemonSettings & PageSettings} settings
 */
export async function visit(context, command, settings = {}) {
  const daemon = await serve(context, command, settings);
  return { daemon, ...(await browse(context, daemon.url, settings)) };
}

/**
 * A job of 8 workers that runs until the test ends.
 * @param {TestContext} context
 * @param {string} folder
 */
export function startJob(context, folder, name = "prof_file_user_0") {
  const job = new SyntheticJob(join(folder, name), 8, 200);
  context.after(() => job.kill());
  return job;
}

/**
 * Writes a finished trace, and returns its path.
 * @param {number} workers
 * @param {(trace: TraceFile) => void} script
 */
export function scripted(workers, script) {
  const path = join(newFolder(), "prof_file_user_0");
  const trace = new TraceFile(path, workers);
  script(trace);
  trace.shutDown();
  return path;
}

/**
 * @param {Page} page
 * @param {string} name
 */
export async function screenshot(page, name) {
  const folder = process.env.SCREENSHOTS;
  if (folder) await page.screenshot({ path: join(folder, `${name}.png`), fullPage: true });
}

/**
 * Waits for a state, and returns its colour as red, green and blue.
 * @param {Page} page
 * @param {string} state
 */
export async function reach(page, state) {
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
export async function figure(page, id) {
  return Number((await page.locator(`#${id}`).innerText()).replaceAll(",", ""));
}

/** @param {Page} page */
export function picture(page) {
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
export function hoverUntil(page, y, wanted) {
  let x = 0;
  return waitFor(`a tooltip like ${wanted}`, async () => {
    // A hidden tooltip keeps its last words, so only a visible one counts.
    const text = await page
      .locator("#tooltip")
      .evaluate((box) => (box instanceof HTMLElement && !box.hidden ? box.innerText : ""));
    if (wanted.test(text)) return text;
    await page.locator("#lanes").hover({ position: { x: 120 + (x = (x + 233) % 1200), y } });
    return undefined;
  });
}

/**
 * Waits until an element's text matches, and returns it.
 * @param {Page} page
 * @param {string} selector
 * @param {RegExp} wanted
 */
export async function textLike(page, selector, wanted) {
  let text = "";
  const matches = async () =>
    wanted.test((text = (await page.locator(selector).allInnerTexts()).join("\n")));
  await waitFor(`${selector} to match ${wanted}`, matches).catch((error) => {
    throw new Error(`${error.message}; it says: ${text}`);
  });
  return text;
}

/**
 * Waits until the whole of a finished run is drawn.
 * @param {Page} page
 */
export async function drawn(page) {
  await page
    .locator("body:is([data-state=finished], [data-state=aborted]) figure data")
    .first()
    .waitFor();
  await page.evaluate(() => new Promise(requestAnimationFrame));
}

/**
 * The figures under each chart, by its title and the curve's label, and what they are under `words`.
 * @param {Page} page
 * @returns {Promise<Record<string, Record<string, number> & { words: string }>>}
 */
export function chartFigures(page) {
  return page.locator("figure").evaluateAll((charts) => {
    const figures = (/** @type {Element} */ chart) =>
      [...chart.querySelectorAll("data")].map((data) => [
        data.previousSibling?.textContent,
        Number(data.value),
      ]);
    const entry = (/** @type {Element} */ chart) => [
      chart.querySelector("h2")?.textContent,
      { words: chart.querySelector("em")?.textContent, ...Object.fromEntries(figures(chart)) },
    ];
    return Object.fromEntries(charts.map(entry));
  });
}

/**
 * What a dozen pixels of a lane look like, from a part of its width on.
 * @param {Page} page
 * @param {number} part
 * @param {number} y
 */
export function look(page, part, y) {
  return page.locator("#lanes").evaluate(
    (/** @type {HTMLCanvasElement} */ canvas, [gutter, part, y]) => {
      const x = gutter + part * (canvas.width - gutter);
      const bytes =
        canvas.getContext("2d")?.getImageData(x, y, 12, 1).data ?? new Uint8ClampedArray();
      const isVivid = Math.max(...bytes.slice(0, 3)) - Math.min(...bytes.slice(0, 3)) > 40;
      return isVivid
        ? "task"
        : new Set(new Uint32Array(bytes.buffer)).size > 1
          ? "unknown"
          : "idle";
    },
    [GUTTER, part, y],
  );
}

/**
 * Rests the mouse on a part of a lane's width until the tooltip matches.
 * @param {Page} page
 * @param {number} part
 * @param {number} y
 * @param {RegExp} wanted
 */
export async function pointAt(page, part, y, wanted) {
  const width = await page.locator("#lanes").evaluate((lanes) => lanes.clientWidth);
  await page.locator("#lanes").hover({ position: { x: GUTTER + part * (width - GUTTER), y } });
  return textLike(page, "#tooltip:visible", wanted);
}
