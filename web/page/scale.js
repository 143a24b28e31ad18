// Where a time lies on the timeline's canvas, and the pattern for what is not known.

import { contextOf } from "./dom.js";
import { ink } from "./theme.js";

const narrow = matchMedia("(max-width: 600px)");
/** @type {Map<string, HTMLCanvasElement>} */
const tiles = new Map();

/** The width of the lanes' labels. */
export function gutter() {
  return narrow.matches ? 72 : 112;
}

export class Scale {
  left = gutter();

  /**
   * @param {{ start: number, span: number }} range
   * @param {number} width Of the lanes, without their labels.
   */
  constructor({ start, span }, width) {
    this.start = start;
    this.span = span;
    this.width = width;
    this.right = this.left + width;
  }

  /** @param {number} time */
  x(time) {
    return this.left + ((time - this.start) / this.span) * this.width;
  }

  /** @param {number} x */
  time(x) {
    return this.start + ((x - this.left) / this.width) * this.span;
  }

  /**
   * The left edge and the width of the part of a range that shows.
   * @param {number} from
   * @param {number} to
   */
  stretch(from, to) {
    const left = Math.max(this.x(from), this.left);
    return [left, Math.max(Math.min(this.x(to), this.right) - left, 0)];
  }
}

/**
 * Slanted lines, so that what is not known never looks idle.
 * @param {CanvasRenderingContext2D} context
 */
export function hatch(context) {
  let tile = tiles.get(ink.text);
  if (!tile) {
    tile = Object.assign(document.createElement("canvas"), { width: 6, height: 6 });
    const pen = Object.assign(contextOf(tile), { fillStyle: ink.text, globalAlpha: 0.55 });
    for (let x = 0; x < 6; x++) pen.fillRect(x, 5 - x, 1, 1);
    tiles.set(ink.text, tile);
  }
  return context.createPattern(tile, "repeat") ?? ink.grid;
}
