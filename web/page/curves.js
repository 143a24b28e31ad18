// Which charts a run has, and what is in each.

import { GREY, PALETTE, nthColour } from "./colours.js";
import { percent, scaled, sum } from "./format.js";
import { kindName, linkName, nodeName } from "./names.js";

/** @import { Curve, Curves, Trace } from "./messages.js" */
/** @typedef {{ label: string, colour: string, values: Curve }} Series */
/**
 * @typedef {object} Plan
 * @property {string} title
 * @property {Series[]} series
 * @property {(value: number | null | undefined) => string} show
 * @property {boolean} [stacked]
 * @property {number} [top] The fixed top of the axis.
 */

const [BLUE, ORANGE, PINK, VIOLET, CYAN, YELLOW, RED, , PURPLE, , BROWN] = PALETTE;
/** @type {Record<string, [label: string, colour: string]>} */
const IDLE_REASONS = {
  submission: ["slow submission", PINK],
  throttled: ["throttled", BROWN],
  synchronisation: ["synchronisation", PURPLE],
  imbalance: ["imbalance", RED],
  low_parallelism: ["low parallelism", YELLOW],
  mpi_wait: ["MPI wait", VIOLET],
  transfers: ["transfers", CYAN],
  overhead: ["overhead", ORANGE],
};
/** A cause that never takes this share of an interval is not worth a place in the legend. */
const VISIBLE_SHARE = 0.02;
const MAX_SERIES = PALETTE.length;

/**
 * A chart for which the trace has nothing is left out.
 * @param {Curves} curves
 * @param {Trace} trace
 * @returns {Plan[]}
 */
export function planCharts(curves, trace) {
  const inUnit = (/** @type {string} */ unit) => (/** @type {number | null | undefined} */ value) =>
    scaled(value, unit);
  const byKind = (/** @type {"tasks_per_second" | "flops_per_second"} */ key) =>
    curves.kinds.map((kind, index) => ({
      label: kindName(kind.kind),
      colour: nthColour(index),
      values: kind[key],
    }));
  const links = Object.entries(curves.transfer_bytes_per_second)
    .map(([key, values]) => ({
      nodes: key.split(">").map(Number),
      values,
      bytes: trace.transfer_bytes?.[key] ?? 0,
    }))
    .sort((a, b) => a.nodes[0] - b.nodes[0] || a.nodes[1] - b.nodes[1])
    .map((link, index) => ({
      ...link,
      label: linkName(trace, link.nodes),
      colour: nthColour(index),
    }));
  const memory = Object.entries(curves.memory_used_bytes).map(([node, values], index) => ({
    label: nodeName(trace, Number(node)),
    colour: nthColour(index),
    values,
  }));
  const hasMpi = trace.rank !== null && trace.mpi_sent_bytes !== null;
  const sent = { label: "to all peers", colour: VIOLET, values: curves.mpi_sent_bytes_per_second };
  const queues = [
    { label: "submitted", colour: BLUE, values: curves.submitted },
    { label: "ready", colour: ORANGE, values: curves.ready },
  ];
  const plans = [
    ...curves.kinds.map(workerTime),
    { title: "Ready and submitted tasks", series: queues, show: inUnit("") },
    {
      title: "Tasks per second",
      series: byKind("tasks_per_second"),
      show: inUnit(""),
      stacked: true,
    },
    {
      title: "Floating-point speed",
      series: byKind("flops_per_second"),
      show: inUnit("Flop/s"),
      stacked: true,
    },
    { title: "Bandwidth", series: busiest(links), show: inUnit("B/s"), stacked: true },
    { title: "Memory in use", series: memory, show: inUnit("B") },
    { title: "MPI traffic sent", series: hasMpi ? [sent] : [], show: inUnit("B/s") },
  ];
  return plans.filter(({ series }) =>
    series.some(({ values }) => values.some((value) => value !== null)),
  );
}

/**
 * @param {Curves["kinds"][number]} kind
 * @returns {Plan}
 */
function workerTime({ kind, busy_share: busy, idle_share: idle }) {
  const causes = Object.entries(idle)
    .filter(([, values]) => values.some((share) => (share ?? 0) >= VISIBLE_SHARE))
    .map(([reason, values]) => {
      const [label, colour] = IDLE_REASONS[reason] ?? [reason, GREY];
      return { label, colour, values };
    });
  const series = [{ label: "busy", colour: BLUE, values: busy }, ...causes];
  return {
    title: `${kindName(kind)} workers: busy, or why not`,
    series,
    show: percent,
    stacked: true,
    top: 1,
  };
}

/**
 * The links that have moved the most bytes, and the rest as one.
 * @param {(Series & { bytes: number })[]} links
 * @returns {Series[]}
 */
function busiest(links) {
  const rest = [...links].sort((a, b) => b.bytes - a.bytes).slice(MAX_SERIES);
  if (rest.length === 0) return links;
  const values = rest[0].values.map((_, at) => sum(rest.map((link) => link.values[at] ?? 0)));
  const others = { label: `${rest.length} others`, colour: GREY, values };
  return [...links.filter((link) => !rest.includes(link)), others];
}
