// Moving about the timeline, by mouse, keys and touch.

import assert from "node:assert/strict";
import { test } from "node:test";

import { newFolder, waitFor } from "../harness.js";
import {
  GUTTER,
  drawn,
  figure,
  hoverUntil,
  look,
  picture,
  reach,
  screenshot,
  scripted,
  startJob,
  textLike,
  visit,
} from "../steps.js";

// The demo would not do: on a slow machine its round may end meanwhile.
test("the timeline can be steered, by pointer and by keys", async (context) => {
  const folder = newFolder();
  const { page, problems } = await visit(context, ["watch", folder]);
  startJob(context, folder);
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
    () => page.locator("#names [data-name=gemm]").click(),
    () => page.keyboard.press("-"),
    ...["+", "+", "+"].map((key) => () => page.keyboard.press(key)),
    () => page.keyboard.press(" "),
  ];
  for (const gesture of gestures) {
    const resting = await picture(page);
    await gesture();
    await waitFor(`an effect of ${gesture}`, async () => (await picture(page)) !== resting);
  }
  // Following again after a deep zoom gives a span that can be read.
  await page.getByRole("button", { name: "Pause" }).waitFor();
  await page.locator("#spans [aria-pressed=true]").waitFor();
  assert.equal(problems.join("\n"), "");
});

/** Two workers run the tasks "first" to "fourth" in turn, each for 0.2 s of a quarter of a second. */
function fourTasks() {
  return scripted(2, (trace) => {
    ["first", "second", "third", "fourth"].forEach((name, at) => {
      for (const worker of [0, 1])
        trace.at(at / 4 + 0.025).start(2 * at + worker + 1, worker, name);
      for (const worker of [0, 1]) trace.at(at / 4 + 0.225).end(2 * at + worker + 1, worker);
    });
    trace.at(1);
  });
}

test("a task's details, and the charts' values, can be had by keys alone", async (context) => {
  const { page, problems } = await visit(context, ["watch", fourTasks()]);
  await drawn(page);
  await page.locator("#lanes").focus();
  const steps = {
    ArrowDown: /CPU0: nothing recorded/,
    "Shift+ArrowRight": /^third\s+Worker\s+CPU0\s+Job id\s+5[^]*200 ms/,
    "Shift+ArrowLeft": /^second\s+Worker\s+CPU0/,
  };
  for (const [key, wanted] of Object.entries(steps)) {
    await page.keyboard.press(key);
    await textLike(page, "#tooltip:visible", wanted);
  }
  await page.keyboard.press("ArrowDown");
  await textLike(page, "#tooltip:visible", /^second\s+Worker\s+CPU1/);
  await textLike(page, "figure em", /^at 0\.37/);
  await screenshot(page, "keys");
  await page.keyboard.press("Escape");
  await page.locator("#tooltip").waitFor({ state: "hidden" });
  assert.equal(problems.join("\n"), "");
});

test("each of 256 workers has a lane of its own", async (context) => {
  const path = scripted(256, (trace) => {
    trace.start(1, 255, "last");
    trace.at(1).end(1, 255);
  });
  const { page } = await visit(context, ["watch", path]);
  await drawn(page);
  await hoverUntil(page, 511, /^last\s+Worker\s+CPU255/);
});

test("a tap shows a task's details, and a pinch zooms", async (context) => {
  const { page, problems } = await visit(context, ["watch", fourTasks()], { phone: true });
  await drawn(page);
  await page.locator("#lanes").tap({ position: { x: 170, y: 8 } });
  await textLike(page, "#tooltip:visible", /^second\s+Worker\s+CPU0/);
  await screenshot(page, "tap");

  const { x, y } = (await page.locator("#lanes").boundingBox()) ?? { x: 0, y: 0 };
  const devtools = await page.context().newCDPSession(page);
  const fingers = (/** @type {number} */ apart) =>
    [-1, 1].map((side) => ({ x: x + 170 + side * apart, y: y + 20, id: side + 1 }));
  await devtools.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: fingers(10) });
  for (const apart of [30, 60, 90]) {
    await devtools.send("Input.dispatchTouchEvent", {
      type: "touchMove",
      touchPoints: fingers(apart),
    });
  }
  await devtools.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
  // One task now fills the width, of which it had a fifth.
  for (const place of [80, 325]) {
    await page.locator("#lanes").tap({ position: { x: place, y: place === 80 ? 34 : 8 } });
    await textLike(
      page,
      "#tooltip:visible",
      place === 80 ? /^second\s+Worker\s+CPU1/ : /^second\s+Worker\s+CPU0/,
    );
  }
  assert.equal(problems.join("\n"), "");
});

test("a paused view stands still while its job ends and others come", async (context) => {
  const folder = newFolder();
  const { daemon, page, problems } = await visit(context, ["watch", folder], {
    config: "[watch]\nlinger = '1s'",
  });
  const job = startJob(context, folder);
  await waitFor("two seconds of tasks", async () => (await figure(page, "executed")) > 400);
  // The text above a running job's timeline can grow while the button is down.
  await page.getByRole("button", { name: "Pause" }).hover();
  await page.mouse.down();
  await page.locator("#status").evaluate((status) => (status.style.marginBottom = "60px"));
  await page.mouse.up();
  await textLike(page, "#pause", /Follow/);
  const details = await hoverUntil(page, 8, /Duration/);
  const place = await page.locator("#lanes").boundingBox();
  const resting = await picture(page);
  job.shutDown();
  const next = startJob(context, folder, "prof_file_next_0");
  await waitFor("the next job to run for a while", async () =>
    (await daemon.traces()).some((trace) => /next/.test(trace.file) && next.tasks > 500),
  );
  await reach(page, "finished");
  assert.deepEqual(await page.locator("#lanes").boundingBox(), place);
  assert.ok((await picture(page)) === resting);
  assert.equal(await page.locator("#tooltip").innerText(), details);
  assert.equal(problems.join("\n"), "");
});

test("a rare name, a thirteenth name and a name's longest task can be made to stand out", async (context) => {
  const path = scripted(1, (trace) => {
    for (let job = 0; job < 100_000; job++) {
      const name = job === 25_000 ? "rare" : job < 1400 ? `early${job % 14}` : "common";
      trace.at(job / 1e4).start(job + 1, 0, name);
      trace.at((job + (job === 70_000 ? 0.95 : 0.8)) / 1e4).end(job + 1, 0);
    }
  });
  const { page, problems } = await visit(context, ["watch", path]);
  await drawn(page);
  const vividParts = () =>
    page.locator("#lanes").evaluate((/** @type {HTMLCanvasElement} */ canvas, gutter) => {
      const width = canvas.width - gutter;
      const bytes =
        canvas.getContext("2d")?.getImageData(gutter, 8, width, 1).data ?? new Uint8ClampedArray();
      const isVivid = (/** @type {number} */ x) => Math.min(...bytes.slice(4 * x, 4 * x + 3)) < 190;
      return [...Array(width).keys()].filter(isVivid).map((x) => (x / width).toFixed(2));
    }, GUTTER);
  await page.getByRole("button", { name: "and 4 more" }).click();
  await page.locator("#names [data-name=rare]").click();
  await waitFor("the rare task alone", async () =>
    /^0\.25(,0\.25)?$/.test((await vividParts()).join()),
  );

  await page.locator("#names [data-name=rare]").click();
  await page.locator("#tasks tr", { hasText: "common" }).locator("[data-longest]").click();
  await textLike(page, "#tooltip:visible", /^common[^]*Job id\s+70001[^]*95 µs/);
  await waitFor("that task alone", async () => {
    const [own, neighbour] = [await look(page, 0.45, 8), await look(page, 0.28, 8)];
    return own === "task" && neighbour !== "task";
  });
  await screenshot(page, "longest");
  assert.equal(problems.join("\n"), "");
});
