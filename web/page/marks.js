// The rows under the lanes: iterations, the program's own events, and diagnoses.

import { h, pair } from "./dom.js";
import { duration, instant } from "./format.js";
import { visible } from "./names.js";
import { ink } from "./theme.js";

/** @import { Marks, Trace } from "./messages.js" */
/** @import { Scale } from "./scale.js" */
/** @typedef {{ start: number, end?: number, text: string, title: string, urgent?: boolean }} Mark */

export const ROW_HEIGHT = 18;
/** A mark this many pixels from the pointer is still meant. */
const REACH = 6;
const MAX_DESCRIBED = 4;

export class MarkRow {
  /** In order of their starts. @type {Mark[]} */
  marks = [];

  /** @param {string} label */
  constructor(label) {
    this.label = label;
  }

  /**
   * A mark's text is left out where the next mark leaves it no room.
   * @param {CanvasRenderingContext2D} context
   * @param {Scale} scale
   * @param {number} top
   */
  draw(context, scale, top) {
    const middle = top + ROW_HEIGHT / 2;
    Object.assign(context, { textAlign: "right", fillStyle: ink.text });
    context.fillText(this.label, scale.left - 8, middle);
    context.textAlign = "left";
    let free = 0;
    for (const { start, end, text, urgent } of this.marks) {
      if (scale.x(end ?? start) < scale.left || scale.x(start) > scale.right) continue;
      const [left, width] = scale.stretch(start, end ?? start);
      const room = context.measureText(text).width + 8;
      const isNamed =
        left >= free && (end === undefined ? left + room <= scale.right : room <= width);
      context.fillStyle = end === undefined ? ink.text : urgent ? ink.red : ink.amber;
      if (end !== undefined) {
        context.globalAlpha = 0.25;
        context.fillRect(left, top + 2, Math.max(width, 2), ROW_HEIGHT - 4);
        context.globalAlpha = 1;
      }
      const isUnderText = left < free && end === undefined;
      context.fillRect(Math.round(left), top + 2, 1, isUnderText ? 2 : ROW_HEIGHT - 4);
      if (!isNamed) continue;
      context.fillStyle = end === undefined ? ink.text : ink.strong;
      context.fillText(text, left + 4, middle + 1);
      free = left + room;
    }
  }

  /**
   * @param {Scale} scale
   * @param {number} x
   */
  describe(scale, x) {
    const isNear = (/** @type {Mark} */ { start, end }) =>
      scale.x(start) - REACH <= x && x <= scale.x(end ?? start) + REACH;
    const near = this.marks.filter(isNear).slice(0, MAX_DESCRIBED);
    if (near.length === 0) return [h("b", {}, `${this.label}: none here`)];
    return near.flatMap(({ start, end, title }) => [
      h("b", {}, title),
      pair("Start", instant(start, 1e-3)),
      end !== undefined && pair("Duration", duration(end - start)),
    ]);
  }

  /**
   * The start of the next mark.
   * @param {number} time
   * @param {number} direction 1 is later, and -1 earlier.
   */
  next(time, direction) {
    const starts = this.marks.map(({ start }) => start);
    return (direction < 0 ? starts.reverse() : starts).find(
      (start) => (start - time) * direction > 0,
    );
  }
}

/**
 * The marks of each row, by its label.
 * @param {Marks} marks
 * @param {Trace} trace
 * @returns {Record<string, Mark[]>}
 */
export function marksByRow(
  { iterations, events },
  { past_diagnoses: past, elapsed_seconds: elapsed },
) {
  const diagnoses = past.map(
    ({ name, critical, message, start_seconds: start, end_seconds: end }) => ({
      start,
      end: end ?? elapsed,
      text: name.replaceAll("_", " "),
      title: visible(message),
      urgent: critical,
    }),
  );
  return {
    Iterations: iterations.map(([start, number]) => ({
      start,
      text: String(number),
      title: `Iteration ${number}`,
    })),
    Events: events.map(([start, text]) => ({ start, text: visible(text), title: visible(text) })),
    Diagnoses: diagnoses.sort((a, b) => a.start - b.start),
  };
}
