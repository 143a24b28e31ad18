// What more workers or a faster kernel would gain.

import { colourOf } from "./colours.js";
import { h, meter, swatch } from "./dom.js";
import { duration } from "./format.js";
import { kindName, taskName, visible } from "./names.js";
import { timePlot } from "./plot.js";

/** @import { KernelGain, Prediction } from "./messages.js" */

const MAX_KERNELS = 6;

/** @param {Prediction} prediction */
export function predictionCard({ sentences, assumptions, scaling, kernels, recorded_seconds }) {
  const row = (/** @type {KernelGain} */ { name, gain_seconds: gain }) =>
    h(
      "p.bar-row",
      {},
      h("span", {}, swatch(colourOf(name)), taskName(name)),
      meter(gain / recorded_seconds),
      duration(gain),
    );
  const curve =
    scaling &&
    timePlot(
      `${kindName(scaling.kind)} workers`,
      scaling.points.map(({ workers }) => String(workers)),
      [{ label: "", seconds: scaling.points.map(({ seconds }) => seconds) }],
    );
  const gains =
    kernels.length > 0 &&
    h(
      "div",
      {},
      h("h3", {}, "Halving a kernel would save"),
      kernels.slice(0, MAX_KERNELS).map(row),
    );
  return [
    h("h2", {}, "What if"),
    h("p", {}, visible(sentences.join(" "))),
    h("div.side-by-side", {}, curve, gains),
    h("p.advice", {}, assumptions),
  ];
}
