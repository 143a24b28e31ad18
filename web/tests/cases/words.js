// What the page says, and whether it can be read.

import assert from "node:assert/strict";
import { test } from "node:test";

import { unpack, unpackSick } from "../harness.js";
import { drawn, figure, reach, screenshot, scripted, textLike, visit } from "../steps.js";

test("odd names stay text, and a finished run's figures equal the API's", async (context) => {
  const { daemon, page, problems } = await visit(context, ["watch", ...unpack("1.4.7-odd-names")]);
  await page.locator("#names button").first().waitFor();
  await reach(page, "finished");
  const [trace] = await daemon.traces();
  assert.deepEqual([await figure(page, "executed"), trace.tasks_executed], [45, 45]);

  await page.getByRole("button", { name: "Name", exact: true }).click();
  const names = await page.locator("#tasks td.name").allTextContents();
  const counts = await page.locator("#tasks td:nth-child(3)").allTextContents();
  assert.deepEqual(
    counts.map(Number),
    trace.task_details.map((task) => task.count),
  );
  const markup = trace.task_details.filter(({ name }) => /<\w+.*>/.test(name));
  assert.ok(markup.length > 0 && markup.every(({ name }) => names.includes(name)));
  assert.equal(await page.locator("#run :is(script, img), .task-name > * > *").count(), 0);
  assert.equal(problems.join("\n"), "");
});

test("a killed job's figures are in the past tense, and nobody is sent to a debugger", async (context) => {
  const { page } = await visit(context, ["open", unpackSick("hang_after_ctrl_c")]);
  await reach(page, "aborted");
  const text = await textLike(page, "#status", /"hang"[^]*Cut short\s+1\s+had started/);
  assert.doesNotMatch(text, /Running|Waiting to run|gdb|attach/);
});

test("a run that has lost detail to the memory limit says so", async (context) => {
  const path = scripted(1, (trace) => {
    for (let job = 1; job <= 200_000; job++) trace.at(job / 1e5).submit(job);
  });
  const { page } = await visit(context, ["watch", path], { config: "[limits]\nmemory = '4MB'" });
  await textLike(page, "#status .note", /memory/);
});

test("names that differ at their end are told apart, and percentiles are marked as estimates", async (context) => {
  const names = ["A", "B"].map(
    (end) => `${"a_kernel_with_a_very_long_name_".repeat(3)}variant_${end}`,
  );
  const path = scripted(1, (trace) =>
    names.forEach((name, at) => {
      trace.at(at).start(at + 1, 0, name);
      trace.at(at + 0.1234).end(at + 1, 0);
    }),
  );
  const { page } = await visit(context, ["watch", path]);
  await drawn(page);
  await page.locator("#names .task-name").first().waitFor();
  const ends = await page
    .locator(":is(#names, #tasks) .task-name > :last-child")
    .evaluateAll((ends) =>
      ends.map((end) => {
        const room = end.closest("button")?.getBoundingClientRect().right ?? 0;
        return end.getBoundingClientRect().right <= room && end.textContent;
      }),
    );
  assert.deepEqual(ends, ["_variant_A", "_variant_B", "_variant_A", "_variant_B"]);
  assert.match(await page.locator("#tasks tbody tr").first().innerText(), /123 ms\s+≈ 120 ms/);
});

test("at 390 pixels every rank and figure is within the screen", async (context) => {
  const command = ["watch", ...["1.4.7-mpi-cholesky", "1.4.7-simulated-gpus"].flatMap(unpack)];
  const { page, problems } = await visit(context, command, { phone: true });
  await textLike(page, ".job .badge", /^Finished\nFinished$/);
  for (const job of [0, 1]) {
    await page.locator(".job").nth(job).tap();
    await page.locator(`li:nth-child(${job + 1}) .job[aria-current=true]`).waitFor();
    await drawn(page);
    const outside = await page
      .locator(":is(.rank > *, td, dd, button, h1, data):visible")
      .evaluateAll((parts) =>
        parts
          .filter(
            (part) =>
              part.getBoundingClientRect().right > 390 || part.getBoundingClientRect().left < 0,
          )
          .map((part) => part.textContent),
      );
    assert.deepEqual(outside, []);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
    await screenshot(page, `phone-${job}`);
  }
  assert.equal(problems.join("\n"), "");
});

test("every badge has a contrast of 4.5, in both themes", async (context) => {
  const { page } = await visit(context, ["watch", ...unpack("1.4.7-opencl")]);
  await drawn(page);
  const states = ["healthy", "slow", "critical", "stale", "finished", "unknown"];
  for (const theme of ["light", "dark"]) {
    const contrasts = await page.locator("#badge").evaluate((badge, states) => {
      const pen = document.createElement("canvas").getContext("2d");
      const luminance = (/** @type {string} */ colour) => {
        Object.assign(pen ?? {}, { fillStyle: colour });
        pen?.fillRect(0, 0, 1, 1);
        const channels = [...(pen?.getImageData(0, 0, 1, 1).data ?? [])];
        const [red, green, blue] = channels.map((byte) => ((byte / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
      };
      return states.map((state) => {
        badge.dataset.state = state;
        const { color, backgroundColor } = getComputedStyle(badge);
        const ratio = luminance(color) / luminance(backgroundColor);
        return Math.max(ratio, 1 / ratio);
      });
    }, states);
    assert.ok(Math.min(...contrasts) >= 4.5, `${theme}: ${contrasts}`);
    await page.locator("#theme").click();
  }
});
