// Which charts a run has, and what is in each.

import { PARTS } from "./account.js";
import { GREY, PALETTE, nthColour } from "./colours.js";
import { duration, percent, scaled, sum } from "./format.js";
import { cover } from "./means.js";
import { kindName, linkName, nodeName } from "./names.js";

/** @import { Charts, Marks, Trace } from "./messages.js" */
/** @typedef {(number | null)[]} Curve One value for each interval; `null` if it is not known. */
/** @typedef {{ label: string, colour: string, values: Curve }} Series */
/**
 * @typedef {object} Plan
 * @property {string} title
 * @property {number[]} time The ends of the intervals.
 * @property {number[]} [weights] Of each interval in a mean. Without them, the values are levels.
 * @property {boolean[]} [steady] For each interval, whether it is a silence, in which nothing changes.
 * @property {boolean} [whole] An interval is one thing, which the range's edge does not divide.
 * @property {Series[]} series
 * @property {(value: number | null | undefined) => string} show
 * @property {boolean} [stacked]
 * @property {number} [top] The fixed top of the axis.
 */

const [BLUE, ORANGE, , VIOLET, CYAN] = PALETTE;
/** A cause that never takes this share of an interval is not worth a place in the legend. */
const VISIBLE_SHARE = 0.02;
/** A longer interval in which no task ends is a silence. Any activity is sampled more often. */
const SILENCE_SECONDS = 0.15;
const MAX_SERIES = PALETTE.length;

/**
 * A chart for which the trace has nothing is left out.
 * @param {Charts} charts
 * @param {Marks} marks
 * @param {Trace} trace
 * @param {[number, number]} range
 * @returns {Plan[]}
 */
export function planCharts(charts, marks, trace, range) {
  const endsNoTask = (/** @type {number} */ at) =>
    charts.kinds.every((kind) => !kind.tasks_per_second[at]);
  const steady = lengths(charts.time).map(
    (length, at) => length > SILENCE_SECONDS && endsNoTask(at),
  );
  const intervals = { time: charts.time, steady };
  const fine = cover(intervals, range).isCoarse ? charts.fine : null;
  const rates = { ...intervals, weights: charts.traced_seconds, stacked: true };
  const memory = Object.entries(charts.memory_used_bytes).map(([node, values], index) => ({
    label: nodeName(trace, Number(node)),
    colour: nthColour(index),
    values,
  }));
  const messages = [
    { label: "sent", colour: VIOLET, values: charts.mpi_sent_bytes_per_second },
    { label: "received", colour: CYAN, values: charts.mpi_received_bytes_per_second },
  ];
  const whileTraced = (/** @type {Curve} */ levels) =>
    levels.map((level, at) => (charts.traced_seconds[at] > 0 ? level : null));
  const queues = [
    { label: "submitted and not started", colour: BLUE, values: whileTraced(charts.submitted) },
    { label: "ready to run", colour: ORANGE, values: whileTraced(charts.ready) },
  ];
  const hasMpi = trace.rank !== null && trace.mpi_sent_bytes !== null;
  const plans = [
    ...charts.kinds.map((kind) => workerTime(kind, intervals, fine)),
    { title: "Ready and submitted tasks", ...intervals, series: queues, show: inUnit("") },
    {
      title: "Tasks per second",
      ...rates,
      ...(fine && { time: fine.time, weights: lengths(fine.time), steady: undefined }),
      series: (fine ?? charts).kinds.map((of, index) =>
        ofKind(of.kind, index, of.tasks_per_second),
      ),
      show: inUnit(""),
    },
    {
      title: "Floating-point speed",
      ...rates,
      series: charts.kinds.map((of, index) => ofKind(of.kind, index, of.flops_per_second)),
      show: inUnit("Flop/s"),
    },
    iterationTimes(marks),
    { title: "Bandwidth", ...rates, series: busiest(links(charts, trace)), show: inUnit("B/s") },
    { title: "Memory in use", ...intervals, series: memory, show: inUnit("B") },
    {
      title: "MPI traffic",
      ...rates,
      stacked: false,
      series: hasMpi ? messages : [],
      show: inUnit("B/s"),
    },
  ];
  return plans.filter(({ series }) =>
    series.some(({ values }) => values.some((value) => value !== null)),
  );
}

/**
 * @param {string} unit
 * @returns {Plan["show"]}
 */
function inUnit(unit) {
  return (value) => scaled(value, unit);
}

/**
 * @param {string} kind
 * @param {number} index
 * @param {Curve} values
 */
function ofKind(kind, index, values) {
  return { label: kindName(kind), colour: nthColour(index), values };
}

/** @param {number[]} time */
function lengths(time) {
  return time.slice(1).map((end, at) => end - time[at]);
}

/**
 * The single tasks of a very short range tell how busy the workers were, but not why they were idle.
 * @param {Charts["kinds"][number]} curves
 * @param {Pick<Plan, "time" | "steady">} intervals
 * @param {Charts["fine"]} fine
 * @returns {Plan}
 */
function workerTime(
  { kind, busy_share: busy, idle_share: idle, observed_seconds: weights },
  intervals,
  fine,
) {
  const title = `${kindName(kind)} workers: busy, or why not`;
  const look = { title, show: percent, stacked: true, top: 1 };
  const fineBusy = fine?.kinds.find((of) => of.kind === kind)?.busy_share;
  if (fine && fineBusy) {
    const series = [{ label: "busy", colour: BLUE, values: fineBusy }];
    return { ...look, time: fine.time, weights: lengths(fine.time), series };
  }
  const causes = Object.entries(idle)
    .filter(([, values]) => values.some((share) => (share ?? 0) >= VISIBLE_SHARE))
    .map(([reason, values]) => {
      const [label, colour] = PARTS[reason === "unknown" ? "unexplained" : reason] ?? [
        reason,
        GREY,
      ];
      return { label, colour, values };
    });
  return {
    ...look,
    ...intervals,
    weights,
    series: [{ label: "busy", colour: BLUE, values: busy }, ...causes],
  };
}

/**
 * A long run marks only some of its iterations, so an interval may hold several.
 * @param {Marks} marks
 * @returns {Plan}
 */
function iterationTimes({ iterations }) {
  const time = iterations.map(([start]) => start);
  const weights = lengths(iterations.map(([, number]) => number));
  const values = lengths(time).map((length, at) => length / weights[at]);
  const series = [{ label: "from start to start", colour: BLUE, values }];
  return { title: "Time per iteration", time, weights, series, show: duration, whole: true };
}

/**
 * @param {Charts} charts
 * @param {Trace} trace
 */
function links(charts, trace) {
  return Object.entries(charts.transfer_bytes_per_second)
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
