// Could the run be faster: its bounds, the chain that held it up, and its outliers.

import { GREY, colourOf } from "./colours.js";
import { h, meter, swatch, withCode } from "./dom.js";
import { count, duration, estimate, percent, sum } from "./format.js";
import { kindName, taskName, visible } from "./names.js";

/** @import { GraphFigures } from "./messages.js" */

/** A smaller part of the chain is not listed. */
const VISIBLE_SHARE = 0.005;
const MAX_PARTS = 6;
const MAX_OUTLIERS = 4;

/**
 * @param {GraphFigures} graph
 * @param {boolean} showsChain
 */
export function speed(graph, showsChain) {
  return [bounds(graph), chain(graph, showsChain), graph.outliers.length > 0 && outliers(graph)];
}

/** @param {GraphFigures} graph */
function bounds({
  span_seconds: span,
  critical_path_seconds: path,
  area_bound_seconds: area,
  ...graph
}) {
  const longest = Math.max(span, path, area) || 1;
  const row = (/** @type {string} */ name, /** @type {number} */ seconds, least = false) =>
    h(
      "p.bar-row",
      {},
      h("span", {}, name),
      meter(seconds / longest),
      `${least ? "≥ " : ""}${duration(seconds)}`,
    );
  return h(
    "div.card",
    { id: "bounds" },
    h("h2", {}, "Could it be faster?"),
    h("p", {}, withCode(visible(graph.sentence))),
    row("First to last task", span),
    row("Critical path", path, graph.partial),
    row("Area bound", area),
    h("p.advice", {}, `The tasks’ own times add up to ${duration(graph.work_seconds)}.`),
  );
}

/**
 * @param {GraphFigures} graph
 * @param {boolean} isShown
 */
function chain({ chain }, isShown) {
  const waits = Object.entries({
    "waiting for a worker": chain.worker_wait_seconds,
    transfers: chain.transfer_seconds,
    submission: chain.submission_seconds,
    messages: chain.message_seconds,
  });
  const parts = [
    ...chain.tasks.map(({ name, seconds }) => ({
      label: taskName(name),
      colour: colourOf(name),
      seconds,
    })),
    ...waits.map(([label, seconds]) => ({ label, colour: GREY, seconds })),
  ].sort((a, b) => b.seconds - a.seconds);
  const total = sum(parts.map(({ seconds }) => seconds));
  const row = (/** @type {(typeof parts)[number]} */ { label, colour, seconds }) =>
    seconds > VISIBLE_SHARE * total &&
    h(
      "p.bar-row",
      {},
      h("span", {}, swatch(colour), label),
      meter(seconds / total),
      percent(seconds / total),
    );
  const button = { "data-chain": "", "aria-pressed": String(isShown) };
  return (
    total > 0 &&
    h(
      "div.card",
      { id: "chain" },
      h(
        "div.title",
        {},
        h("h2", {}, "The chain that held it up"),
        h("button", button, "Show on the timeline"),
      ),
      h("p", {}, visible(chain.sentence)),
      parts.slice(0, MAX_PARTS).map(row),
    )
  );
}

/** @param {GraphFigures} graph */
function outliers(graph) {
  const entry = (
    /** @type {GraphFigures["outliers"][number]} */ group,
    /** @type {number} */ index,
  ) => {
    const { seconds, worker, source, iteration } = group.longest;
    const facts = [
      `${group.estimated ? "about " : ""}${count(group.count)} on ${kindName(group.kind)} over ${duration(group.limit_seconds)}`,
      `median ${estimate(group.median_seconds)}`,
      iteration !== null && `longest in iteration ${iteration}`,
      source,
    ];
    return h(
      "li",
      { "data-key": `${group.kind} ${group.name}` },
      h("span", {}, swatch(colourOf(group.name)), taskName(group.name)),
      h("button.link", { "data-outlier": String(index) }, `${duration(seconds)} on ${worker}`),
      h("small", {}, visible(facts.filter(Boolean).join(" · "))),
    );
  };
  return h(
    "div.card",
    { id: "outliers" },
    h("h2", {}, `Outliers: ${count(graph.outlier_tasks)}`),
    graph.outlier_sentence && h("p", {}, visible(graph.outlier_sentence)),
    h("ul", {}, graph.outliers.slice(0, MAX_OUTLIERS).map(entry)),
  );
}
