// The cells of some lanes, as the daemon sent them, and their picture: one pixel for each.

import { contextOf } from "./dom.js";

/** @import { View } from "./messages.js" */

/** A cell's code is its name, then whether a task starts in it, then how busy it is. */
export const NAME_SHIFT = 4;
export const STARTS = 8;
export const SHADE = 7;
/** Opacity by the lower bits of a code. Little work must still show. */
const OPACITY = Array.from({ length: 1 << NAME_SHIFT }, (_, bits) => {
  const shade = bits & SHADE;
  return shade && Math.round((80 + (175 * shade) / SHADE) * (bits & STARTS ? 0.45 : 1));
});

export class Raster {
  /** The time of the first column, and the time that all of them cover. */
  start = 0;
  span = 0;
  #context = contextOf(document.createElement("canvas"));
  #firstColumn = 0;
  /** @type {Uint16Array[]} */
  #lanes = [];

  get picture() {
    return this.span > 0 && this.#lanes.length > 0 ? this.#context.canvas : null;
  }

  /**
   * Keeps the columns that are still wanted, and adds the new ones.
   * @param {View} view
   * @param {number[][]} rows For each lane, pairs of a number of columns and their code.
   */
  absorb({ columns: [first, end], first_column: firstNew, step_seconds: step }, rows) {
    const dropped = first - this.#firstColumn;
    this.#lanes = rows.map((runs, lane) => {
      const cells = new Uint16Array(end - first);
      let at = firstNew - first;
      if (at > 0) cells.set(this.#lanes[lane].subarray(dropped, dropped + at));
      for (let run = 0; run < runs.length; run += 2)
        cells.fill(runs[run + 1], at, (at += runs[run]));
      return cells;
    });
    this.#firstColumn = first;
    this.start = first * step;
    this.span = (end - first) * step;
  }

  /**
   * The middle of the next task in a lane, or of the next stretch of like cells.
   * @param {number} lane
   * @param {number} time
   * @param {number} direction 1 is later, and -1 earlier.
   */
  nextTask(lane, time, direction) {
    const cells = this.#lanes[lane] ?? [];
    const step = this.span / cells.length;
    const isFirst = (/** @type {number} */ at) =>
      cells[at] !== 0 &&
      (cells[at] & STARTS ||
        !cells[at - 1] ||
        cells[at] >> NAME_SHIFT !== cells[at - 1] >> NAME_SHIFT);
    const middles = [...cells.keys()].filter(isFirst).map((first) => {
      let end = first + 1;
      while (cells[end] && !isFirst(end)) end++;
      return this.start + (Math.floor((first + end - 1) / 2) + 0.5) * step;
    });
    if (direction < 0) middles.reverse();
    return middles.find((middle) => (middle - time) * direction > step);
  }

  /**
   * @param {number[]} order The lanes, from the top.
   * @param {(row: number) => Uint32Array} shadesOf A pixel for each code; see `shades`.
   */
  paint(order, shadesOf) {
    if (!this.picture) return;
    const [width, height] = [this.#lanes[0].length, order.length];
    const image = new ImageData(width, height);
    const pixels = new Uint32Array(image.data.buffer);
    order.forEach((lane, row) => {
      const cells = this.#lanes[lane] ?? [];
      const [shades, offset] = [shadesOf(row), row * width];
      for (let at = 0; at < width; at++) pixels[offset + at] = shades[cells[at]];
    });
    Object.assign(this.#context.canvas, { width, height });
    this.#context.putImageData(image, 0, 0);
  }
}

/**
 * The pixel of each code.
 * @param {string[]} colours By the number of the name, as "#rrggbb".
 * @param {number} [alone] The number of the only name that is not faded.
 */
export function shades(colours, alone) {
  const bytes = colours.flatMap((colour, name) => {
    const channels = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
    const strength = alone === undefined || alone === name ? 1 : 0.15;
    return OPACITY.flatMap((opacity) => [...channels, opacity * strength]);
  });
  return new Uint32Array(Uint8Array.from(bytes).buffer);
}
