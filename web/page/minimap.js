// The whole run in a strip, with the range that the timeline shows.

import { byId, contextOf, resetCanvas } from "./dom.js";
import { age, duration } from "./format.js";
import { gutter, hatch } from "./scale.js";
import { ink } from "./theme.js";

/** @import { Overview } from "./messages.js" */
/** @import { Viewport } from "./viewport.js" */

const HEIGHT = 30;
const context = contextOf(byId("minimap"));

/**
 * @param {Overview | undefined} run
 * @param {Viewport} viewport
 * @param {number} width
 */
export function drawMinimap(run, { start, end, until }, width) {
  const left = gutter();
  resetCanvas(context, left + width, HEIGHT);
  if (!run || until === 0) return;
  const x = (/** @type {number} */ time) => left + Math.round(Math.min(time / until, 1) * width);
  context.fillStyle = ink.lane;
  context.fillRect(left, 0, width, HEIGHT);
  context.fillStyle = ink.text;
  context.font = `10px ${ink.font}`;
  context.textAlign = "right";
  context.fillText(left < 100 ? "Whole run" : "Busy, whole run", left - 8, 12);
  context.fillText(until < 1 ? duration(until) : age(until), left - 8, 26);
  run.busy_share.forEach((share, index) => {
    const [from, to] = [x(run.time[index]), x(run.time[index + 1])];
    context.globalAlpha = share === null ? 1 : 0.35;
    context.fillStyle = share === null ? hatch(context) : ink.text;
    context.fillRect(from, HEIGHT, to - from, share === null ? -HEIGHT : -share * (HEIGHT - 3));
  });
  const wide = Math.max(x(end) - x(start), 3);
  const first = Math.min(x(start), left + width - wide);
  context.fillStyle = context.strokeStyle = ink.accent;
  context.globalAlpha = 0.14;
  context.fillRect(first, 0, wide, HEIGHT);
  context.globalAlpha = 1;
  context.strokeRect(first + 0.5, 0.5, wide - 1, HEIGHT - 1);
}
