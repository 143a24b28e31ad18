// The whole run in a strip, with the range that the timeline shows.

import { byId, contextOf, resetCanvas } from "./dom.js";
import { age, duration } from "./format.js";
import { ink } from "./theme.js";
import { GUTTER } from "./timeline.js";

/** @import { WholeRun } from "./messages.js" */
/** @import { Viewport } from "./viewport.js" */

const HEIGHT = 30;
const context = contextOf(byId("minimap"));

/**
 * @param {WholeRun | undefined} run
 * @param {Viewport} viewport
 * @param {number} width
 */
export function drawMinimap(run, { start, end, until }, width) {
  resetCanvas(context, GUTTER + width, HEIGHT);
  if (!run || until === 0) return;
  const x = (/** @type {number} */ time) => GUTTER + Math.round(Math.min(time / until, 1) * width);
  context.fillStyle = ink.lane;
  context.fillRect(GUTTER, 0, width, HEIGHT);
  context.fillStyle = ink.text;
  context.font = `10px ${ink.font}`;
  context.textAlign = "right";
  context.fillText("Busy, whole run", GUTTER - 8, 12);
  context.fillText(until < 1 ? duration(until) : age(until), GUTTER - 8, 26);
  context.globalAlpha = 0.35;
  run.busy_share.forEach((share, index) => {
    const [from, to] = [x(run.time[index]), x(run.time[index + 1])];
    context.fillRect(from, HEIGHT, to - from, -(share ?? 0) * (HEIGHT - 3));
  });
  const wide = Math.max(x(end) - x(start), 3);
  const left = Math.min(x(start), GUTTER + width - wide);
  context.fillStyle = context.strokeStyle = ink.accent;
  context.globalAlpha = 0.14;
  context.fillRect(left, 0, wide, HEIGHT);
  context.globalAlpha = 1;
  context.strokeRect(left + 0.5, 0.5, wide - 1, HEIGHT - 1);
}
