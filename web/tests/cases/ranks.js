// Jobs of several ranks.

import assert from "node:assert/strict";
import { test } from "node:test";

import { unpack, unpackSick } from "../harness.js";
import { drawn, figure, screenshot, textLike, visit } from "../steps.js";

/** @import { Page } from "playwright-core" */

test("the ranks of an MPI job are one job and one picture, and each is a click away", async (context) => {
  const [zero, one, , three] = unpack("1.4.7-mpi-cholesky");
  const command = ["watch", zero, one, three, ...unpack("1.2.11-mpi-cholesky")];
  const { daemon, page, problems } = await visit(context, command);
  await textLike(page, "#jobs h2", /^2 jobs/);
  await page.locator(".job", { hasText: "3 of 4 ranks" }).click();
  await textLike(page, "#job", /Missing ranks: 2\.[^]*Ranks seen\s+3 of 4/);
  await textLike(page, "#rank-rows", /Rank 2\s+Missing/);
  const rank = (await daemon.traces()).find(({ path }) => path === three);
  await page.locator("a.rank", { hasText: "Rank 3" }).click();
  await textLike(page, "#headline", /^Rank 3/);
  await page.locator("figure", { hasText: "MPI traffic" }).locator("canvas").waitFor();
  assert.equal(await figure(page, "executed"), rank?.tasks_executed);
  await textLike(page, "#status", /MPI sent\s+[\d.]+ .?B\s+[\d.]+ .?B received/);
  await screenshot(page, "ranks");
  assert.equal(problems.join("\n"), "");
});

test("the job's sentence names the rank that holds the others up, and that rank is shown", async (context) => {
  const paths = [0, 1, 2, 3].map((rank) => unpackSick(`ring_slowrank_${rank}`, rank));
  const { page, problems } = await visit(context, ["open", ...paths]);
  await textLike(page, "#job-headline", /rank 2/i);
  await textLike(page, "#rank-rows", /^Rank 2\s+Culprit/);
  await textLike(page, "#headline", /^Rank 2/);
  await drawn(page);
  await screenshot(page, "culprit");
  assert.equal(problems.join("\n"), "");
});

/**
 * Makes the only job one of a thousand ranks on its way to the page. Rank 617 is the culprit, a
 * tenth of the ranks fall idle halfway, and two are missing. The first four are the real ones.
 * @param {Page} page
 */
function multiplyRanks(page) {
  return page.routeWebSocket(/ws$/, (socket) => {
    let hasSent = false;
    socket.connectToServer().onMessage((text) => {
      /** @type {import("../../page/messages.js").Update} */
      const message = JSON.parse(String(text));
      const job = message.jobs?.[0];
      // As fxtail does, leave out a long list that the page has already.
      if (hasSent) delete message.jobs;
      else if (job?.traces.length === 4 && job.severity === "finished") {
        hasSent = true;
        const real = job.rank_figures;
        const copy = (/** @type {number} */ rank) => {
          const busy =
            rank === 617 ? "9".repeat(100) : "7".repeat(50) + (rank % 10 ? "6" : "1").repeat(50);
          const strip = { step_seconds: job.elapsed_seconds / 100, busy };
          const trace = real[rank]?.trace ?? `rank-${rank}`;
          return { ...real[0], trace, rank, name: `rank ${rank}`, strip };
        };
        job.rank_figures = [...Array(998).keys()].map(copy);
        job.traces = [...new Set(["rank-617", ...job.rank_figures.map(({ trace }) => trace)])];
        Object.assign(job, {
          ranks: 1000,
          ranks_seen: 998,
          missing_ranks: [998, 999],
          culprit_rank: 617,
        });
      }
      socket.send(JSON.stringify(message));
    });
  });
}

test("a thousand ranks fit one screen, the culprit first, and any of them can be opened", async (context) => {
  const command = ["watch", ...unpack("1.4.7-mpi-cholesky")];
  const { page, problems } = await visit(context, command, { prepare: multiplyRanks });
  await textLike(page, "#rank-rows", /^Rank 617\s+Culprit[^]*2 ranks\s+Missing/);
  assert.deepEqual((await page.locator("#rank-rows a b").allInnerTexts()).slice(1, 3), [
    "Rank 0",
    "Rank 10",
  ]);
  assert.ok(Number((await page.locator("#ranks").boundingBox())?.height) < 500);

  await page.locator("#rank-number").fill("2");
  await page.keyboard.press("Enter");
  await textLike(page, "#headline", /^Rank 2/);
  await page.locator("#crowd").focus();
  await page.keyboard.press("ArrowDown");
  await textLike(page, "#headline", /^Rank 3/);
  await drawn(page);
  await screenshot(page, "thousand");
  await page.locator("#crowd").hover({ position: { x: 300, y: 150 } });
  const [name] = (await textLike(page, "#tooltip:visible", /^Rank \d+/)).split("\n");
  await page.locator("#crowd").click({ position: { x: 300, y: 150 } });
  await textLike(page, "#chosen-rank b", new RegExp(`^${name}$`));
  assert.equal(problems.join("\n"), "");
});
