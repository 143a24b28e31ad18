// A real daemon and a real browser, for the page's tests and its benchmark.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium, firefox } from "playwright-core";

/** @import { Browser, Page } from "playwright-core" */
/** @import { Trace } from "../page/messages.js" */
/** @typedef {{ config?: string, port?: string, output?: string, token?: string }} DaemonSettings */
/** @typedef {{ scheme?: "light" | "dark", phone?: boolean, prepare?: (page: Page) => unknown }} PageSettings */

/** Only a failing test waits this long. */
const DEADLINE_MILLISECONDS = 90_000;
export const ROOT = join(import.meta.dirname, "../..");
const FXTAIL = process.env.FXTAIL ?? join(ROOT, "target/debug/fxtail");
const IN_FIREFOX = process.env.FXTAIL_BROWSER === "firefox";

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
  return traces.map((file) =>
    decompress(join(packed, file), join(folder, file.replace(/\.xz$/, ""))),
  );
}

/**
 * Unpacks the recording of a job with a known fault, and returns its path.
 * @param {string} name
 */
export function unpackSick(name, rank = 0) {
  const packed = join(ROOT, "tests/diagnoses/recordings", `${name}.xz`);
  return decompress(packed, join(newFolder(), `prof_file_user_${rank}`));
}

/**
 * @param {string} packed
 * @param {string} path
 */
function decompress(packed, path) {
  writeFileSync(path, execFileSync("xz", ["-dc", packed], { maxBuffer: 1 << 28 }));
  return path;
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
 * @param {DaemonSettings} settings
 */
export async function startDaemon(
  command,
  { config = "", port = "0", output = newFolder(), token } = {},
) {
  const folder = newFolder();
  writeFileSync(join(folder, "config.toml"), config);
  const flags = ["--listen", `127.0.0.1:${port}`];
  if (command[0] !== "open")
    flags.push("--output", output, "--config", join(folder, "config.toml"));
  if (token) {
    writeFileSync(join(folder, "token"), token, { mode: 0o600 });
    flags.push("--token-file", join(folder, "token"));
  }
  const child = spawn(FXTAIL, [...command, ...flags], { stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(child, "exit");
  const kill = () => child.kill("SIGKILL");
  process.on("exit", kill);
  child.on("exit", () => process.off("exit", kill));
  let logs = "";
  child.stderr.on("data", (text) => (logs += text));
  const url = await waitFor("the daemon's URL", () => {
    if (child.exitCode !== null) throw new Error(`the daemon ended: ${logs}`);
    return logs.match(/(http:\/\/127\.0\.0\.1:\d+)\D/)?.[1];
  });
  return {
    url,
    port: new URL(url).port,
    output,
    process: child,
    /** @returns {Promise<Trace[]>} */
    traces: async () => (await (await fetch(`${url}/api/v1/traces`)).json()).traces,
    /** Stops it as a user does. */
    end: async () => {
      child.kill("SIGTERM");
      await exited;
    },
    stop: async () => {
      child.kill("SIGKILL");
      await exited;
    },
  };
}

/**
 * Runs a command that ends by itself, and returns its output.
 * @param {string[]} command
 */
export function fxtail(...command) {
  return execFileSync(FXTAIL, command, { encoding: "utf8", maxBuffer: 1 << 28, stdio: "pipe" });
}

/** Chromium, or Firefox if FXTAIL_BROWSER says so. CHROMIUM and FIREFOX can name their programs. */
export async function launchBrowser() {
  const [name, given] = IN_FIREFOX
    ? ["firefox-esr", process.env.FIREFOX]
    : ["chromium", process.env.CHROMIUM];
  const folders = (process.env.PATH ?? "").split(delimiter);
  const executablePath = given ?? folders.map((folder) => join(folder, name)).find(existsSync);
  if (!executablePath) throw new Error(`no ${name} on PATH`);
  return IN_FIREFOX
    ? withoutMediaEmulation(await firefox.launch({ executablePath, channel: "moz-firefox" }))
    : chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/**
 * Playwright sets a colour scheme for every page, by a command that Firefox ESR does not have yet.
 * No option turns that off, so this reaches into the pinned version.
 * @param {Browser} browser
 */
function withoutMediaEmulation(browser) {
  const session = Reflect.get(browser, "_connection").toImpl(browser)._browserSession;
  const send = session.send.bind(session);
  session.send = async (/** @type {string} */ command, /** @type {object} */ parameters) =>
    command === "emulation.setMediaFeaturesOverride" ? {} : send(command, parameters);
  return browser;
}

/**
 * `problems` gathers console errors, exceptions, and requests for anything outside of `url`.
 * @param {Browser} browser
 * @param {string} url
 * @param {PageSettings} settings
 */
export async function openPage(browser, url, { scheme = "light", phone = false, prepare } = {}) {
  const page = await browser.newPage({
    viewport: phone ? { width: 390, height: 800 } : { width: 1440, height: 1000 },
    ...(!IN_FIREFOX && { colorScheme: scheme, hasTouch: phone, isMobile: phone }),
  });
  page.setDefaultTimeout(DEADLINE_MILLISECONDS);
  /** @type {string[]} */
  const problems = [];
  const isOurs = (/** @type {string} */ asked) =>
    asked.startsWith(url.split(/[#?]/)[0]) || asked.startsWith("data:");
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(String(error.stack)));
  page.on("request", (request) => isOurs(request.url()) || problems.push(request.url()));
  await prepare?.(page);
  await page.goto(url);
  return { page, problems };
}
