// The figures under a chart. A mean weighs each interval as `summary` does: a share by the workers'
// observed time, and a rate by the traced time. A level has no mean, and gives its peak.

import { instant } from "./format.js";

/** @import { Curve, Plan } from "./curves.js" */
/** @typedef {{ words: string, values: (number | null)[] }} Reading One value for each series. */

/** Intervals that reach further past the range than this part of it are not the range's own. */
const OVERHANG = 0.25;

/**
 * The intervals that touch a range, and the times that they stand for. A steady interval is the
 * same throughout, so the range's edge can cut it.
 * @param {Pick<Plan, "time" | "steady">} plan
 * @param {[number, number]} range
 */
export function cover({ time, steady }, [from, to]) {
  const shown = [...time.keys()].slice(0, -1).filter((at) => time[at] < to && time[at + 1] > from);
  const [head, tail] = [shown[0], shown[shown.length - 1]];
  const first = steady?.[head] ? Math.max(time[head], from) : time[head];
  const last = steady?.[tail] ? Math.min(time[tail + 1], to) : time[tail + 1];
  const isCoarse = Math.max(from - first, 0) + Math.max(last - to, 0) > OVERHANG * (to - from);
  return { shown, first, last, isCoarse };
}

/**
 * Where only coarse intervals are kept, the words say which times the figures are really of.
 * @param {Plan} plan
 * @param {[number, number]} range
 * @returns {Reading}
 */
export function overRange(plan, [from, to]) {
  const { time, weights, whole, series } = plan;
  const { shown, first, last, isCoarse } = cover(plan, [from, to]);
  const inside = (/** @type {number} */ at) =>
    (isCoarse && !plan.steady?.[at]) || whole
      ? 1
      : (Math.min(time[at + 1], to) - Math.max(time[at], from)) / (time[at + 1] - time[at]);
  const figure = (/** @type {Curve} */ values) => {
    let [total, weight, peak] = [0, 0, -Infinity];
    for (const at of shown) {
      const value = values[at];
      if (value === null) continue;
      const counts = (weights?.[at] ?? 1) * inside(at);
      total += value * counts;
      weight += counts;
      peak = Math.max(peak, value);
    }
    if (weight === 0) return null;
    return weights ? total / weight : peak;
  };
  const [start, end] = isCoarse
    ? [first, last].map((edge) => instant(edge, (last - first) / 20))
    : [];
  return {
    words: `${weights ? "mean" : "peak"}${isCoarse ? ` of ${start} to ${end}` : ""}`,
    values: series.map(({ values }) => figure(values)),
  };
}

/**
 * @param {Plan} plan
 * @param {number} moment
 * @param {[number, number]} range
 * @returns {Reading}
 */
export function atTime({ time, series }, moment, [from, to]) {
  const at = time.findIndex((end) => end > moment) - 1;
  return {
    words: `at ${instant(moment, (to - from) / 200)}`,
    values: series.map(({ values }) => values[at] ?? null),
  };
}
