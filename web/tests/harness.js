// A real daemon and a real Chromium, for the page's tests and its benchmark.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

/** @import { Browser } from "playwright-core" */
/** @import { Trace } from "../page/messages.js" */

/** Only a failing test waits this long. */
const DEADLINE_MILLISECONDS = 90_000;
const ROOT = join(import.meta.dirname, "../..");
const FXTAIL = process.env.FXTAIL ?? join(ROOT, "target/debug/fxtail");

const scratch = mkdtempSync(join(tmpdir(), "fxtail-page-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true, maxRetries: 5 }));

export function newFolder() {
  return mkdtempSync(join(scratch, "folder-"));
}

/**
 * Unpacks a recording's traces, and returns their paths.
 * @param {string} name
 */
export function unpack(name) {
  const [packed, folder] = [join(ROOT, "tests/recordings", name), newFolder()];
  const traces = readdirSync(packed).filter((file) => file.startsWith("prof_file"));
  return traces.map((file) => {
    const path = join(folder, file.replace(/\.xz$/, ""));
    writeFileSync(path, execFileSync("xz", ["-dc", join(packed, file)], { maxBuffer: 1 << 28 }));
    return path;
  });
}

/**
 * Polls until the probe gives something.
 * @template T
 * @param {string} what
 * @param {() => T | Promise<T>} probe
 */
export async function waitFor(what, probe) {
  for (const start = Date.now(); Date.now() - start < DEADLINE_MILLISECONDS; await sleep(100)) {
    const found = await probe();
    if (found) return found;
  }
  throw new Error(`gave up waiting for ${what}`);
}

/**
 * @param {string[]} command The subcommand and its paths.
 * @param {{ config?: string, port?: string }} settings
 */
export async function startDaemon(command, { config = "", port = "0" } = {}) {
  const folder = newFolder();
  writeFileSync(join(folder, "config.toml"), config);
  const flags = [
    "--listen",
    `127.0.0.1:${port}`,
    "--output",
    join(folder, "output"),
    "--config",
    join(folder, "config.toml"),
  ];
  const child = spawn(FXTAIL, [...command, ...flags], { stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(child, "exit");
  process.on("exit", () => child.kill("SIGKILL"));
  let logs = "";
  child.stderr.on("data", (text) => (logs += text));
  const url = await waitFor("the daemon's URL", () => {
    if (child.exitCode !== null) throw new Error(`the daemon ended: ${logs}`);
    return logs.match(/(http:\/\/127\.0\.0\.1:\d+)\D/)?.[1];
  });
  return {
    url,
    process: child,
    /** @returns {Promise<Trace[]>} */
    traces: async () => (await (await fetch(`${url}/api/v1/traces`)).json()).traces,
    stop: async () => {
      child.kill("SIGKILL");
      await exited;
    },
  };
}

export function launchChromium() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const executablePath =
    process.env.CHROMIUM ?? folders.map((folder) => join(folder, "chromium")).find(existsSync);
  if (!executablePath) throw new Error("no chromium on PATH, and CHROMIUM is not set");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/**
 * `problems` gathers console errors, exceptions, and requests for anything outside of `url`.
 * @param {Browser} browser
 * @param {string} url
 * @param {"light" | "dark"} colorScheme
 */
export async function openPage(browser, url, colorScheme = "light") {
  const page = await browser.newPage({ viewport: { width: 1440, height: 1000 }, colorScheme });
  page.setDefaultTimeout(DEADLINE_MILLISECONDS);
  /** @type {string[]} */
  const problems = [];
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(String(error.stack)));
  page.on("request", (request) => request.url().startsWith(url) || problems.push(request.url()));
  await page.goto(url);
  return { page, problems };
}
