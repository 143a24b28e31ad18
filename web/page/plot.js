// A small picture of times against a few values, which stand at equal distances.

import { nthColour } from "./colours.js";
import { h, swatch } from "./dom.js";
import { duration } from "./format.js";

/** @typedef {{ label: string, seconds: (number | undefined)[] }} Series */

const [WIDTH, HEIGHT, LEFT, BOTTOM, TOP] = [440, 170, 58, 34, 10];
const MOST_LABELS = 12;

/**
 * @param {string} title What the values are.
 * @param {string[]} values
 * @param {Series[]} series
 */
export function timePlot(title, values, series) {
  const most = Math.max(...series.flatMap(({ seconds }) => seconds.map((time) => time ?? 0))) || 1;
  const x = (/** @type {number} */ at) => LEFT + ((at + 0.5) * (WIDTH - LEFT)) / values.length;
  const y = (/** @type {number} */ time) => TOP + (1 - time / most) * (HEIGHT - BOTTOM - TOP);
  const rules = [0, most / 2, most].flatMap((time) => [
    shape("line", { x1: LEFT, x2: WIDTH, y1: y(time), y2: y(time) }),
    shape(
      "text",
      { x: LEFT - 6, y: y(time) + 3, "text-anchor": "end" },
      time ? duration(time) : "0",
    ),
  ]);
  const every = Math.ceil(values.length / MOST_LABELS);
  const labels = values.flatMap((value, at) =>
    at % every ? [] : [shape("text", { x: x(at), y: HEIGHT - BOTTOM + 14 }, value.slice(0, 16))],
  );
  const curve = (/** @type {Series} */ { label, seconds }, /** @type {number} */ index) => {
    const known = seconds.flatMap((time, at) => (time === undefined ? [] : [{ time, at }]));
    const points = known.map(({ time, at }) => `${x(at)},${y(time)}`).join(" ");
    const dot = (/** @type {(typeof known)[number]} */ { time, at }) => {
      const words = [label, `${title} ${values[at]}`, duration(time)].filter(Boolean).join(", ");
      const place = { cx: x(at), cy: y(time), r: 3.5, fill: nthColour(index) };
      return shape("circle", place, shape("title", {}, words));
    };
    return [shape("polyline", { points, stroke: nthColour(index) }), ...known.map(dot)];
  };
  const picture = shape(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `Time against ${title}` },
    ...rules,
    ...labels,
    shape("text", { x: (LEFT + WIDTH) / 2, y: HEIGHT - 4 }, title),
    ...series.flatMap(curve),
  );
  const legend = series.map(({ label }, index) => h("span", {}, swatch(nthColour(index)), label));
  // `patch` does not update a picture, so another one gets another key.
  return h(
    "div.time-plot",
    { "data-key": JSON.stringify([title, values, series]) },
    picture,
    series.length > 1 && h("div.legend", {}, legend),
  );
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}
