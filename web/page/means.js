// The figures under a chart. A mean weighs each interval as `summary` does: a share by the workers'
// observed time, and a rate by the traced time. A level has no mean, and gives its peak.

import { instant } from "./format.js";

/** @import { Curve, Plan } from "./curves.js" */
/** @typedef {{ words: string, values: (number | null)[] }} Reading One value for each series. */

/** Intervals that reach further past the range than this part of it are not the range's own. */
const OVERHANG = 0.25;

/**
 * Where only coarse intervals are kept, the words say which times the figures are really of.
 * @param {Plan} plan
 * @param {[number, number]} range
 * @returns {Reading}
 */
export function overRange({ time, weights, whole, series }, [from, to]) {
  const shown = [...time.keys()].slice(0, -1).filter((at) => time[at] < to && time[at + 1] > from);
  const [first, last] = [time[shown[0]], time[shown[shown.length - 1] + 1]];
  const isCoarse = Math.max(from - first, 0) + Math.max(last - to, 0) > OVERHANG * (to - from);
  const inside = (/** @type {number} */ at) =>
    isCoarse || whole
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
