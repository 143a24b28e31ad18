// Tasks on workers, with transfers beneath, on a canvas.

import { giveColour, nthColour } from "./colours.js";
import { byId, contextOf, h, patch, resetCanvas, swatch } from "./dom.js";
import { TIME_STEPS, instant } from "./format.js";
import { linkName, visible } from "./names.js";
import { Raster, shades } from "./raster.js";
import { ink } from "./theme.js";

/** @import { Lane, Trace, View } from "./messages.js" */
/** @import { Viewport } from "./viewport.js" */
/** @typedef {{ raster: Raster, order: number[], labels: string[], top: number, pitch: number }} Band */

/** The width of the lanes' labels. */
export const GUTTER = 112;
const AXIS_HEIGHT = 22;
const CAPTION_HEIGHT = 22;
const LABEL_HEIGHT = 11;
const MAX_LEGEND_NAMES = 12;

export class Timeline {
  #context = contextOf(byId("lanes"));
  #workers = emptyBand();
  #links = emptyBand();
  /** @type {string[]} */
  #names = [];
  #taskShades = shades([]);
  /** @type {Uint32Array[]} */
  #linkShades = [];
  /** The number of the name that is shown alone. @type {number | undefined} */
  #alone;
  #painted = false;

  /**
   * @param {View} view
   * @param {Trace} trace
   */
  absorb(view, trace) {
    if (view.legend) {
      const { workers, links, names } = view.legend;
      const byNumber = [...workers.keys()].sort((a, b) => workers[a][0] - workers[b][0]);
      const byNodes = [...links.keys()].sort(
        (a, b) => links[a][0] - links[b][0] || links[a][1] - links[b][1],
      );
      arrange(this.#workers, byNumber, (lane) => workers[lane][1], 0, [520, 26]);
      const top = bottom(this.#workers) + (links.length > 0 ? CAPTION_HEIGHT : 0);
      arrange(this.#links, byNodes, (lane) => linkName(trace, links[lane]), top, [144, 16]);
      this.#linkShades = byNodes.map((_, row) => shades([nthColour(row)]));
      this.#names = names;
      this.#colour();
    }
    this.#workers.raster.absorb(view, view.workers);
    this.#links.raster.absorb(view, view.links);
    this.#painted = false;
  }

  /**
   * Fades the tasks of all other names, or ends that.
   * @param {number} name
   */
  toggleAlone(name) {
    this.#alone = this.#alone === name ? undefined : name;
    this.#colour();
    this.#painted = false;
  }

  /**
   * @param {number} y
   * @returns {{ lane: Lane, label: string } | undefined}
   */
  laneAt(y) {
    for (const band of [this.#workers, this.#links]) {
      const row = Math.floor((y - band.top) / band.pitch);
      const [lane, label] = [band.order[row], band.labels[row]];
      if (label) return { lane: band === this.#workers ? { worker: lane } : { link: lane }, label };
    }
    return undefined;
  }

  /**
   * @param {Viewport} viewport
   * @param {number} width Of the lanes, without their labels.
   */
  draw({ start, span, until }, width) {
    if (!this.#painted) this.#paint();
    const context = this.#context;
    const height = Math.max(bottom(this.#links), 26);
    const x = (/** @type {number} */ time) => GUTTER + ((time - start) / span) * width;
    resetCanvas(context, GUTTER + width, height + AXIS_HEIGHT);
    context.font = `10px ${ink.font}`;
    context.textBaseline = "middle";
    context.imageSmoothingEnabled = false;
    for (const band of [this.#workers, this.#links]) {
      const { raster, top } = band;
      context.fillStyle = ink.lane;
      context.fillRect(GUTTER, top, Math.min(x(until) - GUTTER, width), bottom(band) - top);
      if (raster.picture) {
        const wide = (raster.span / span) * width;
        context.drawImage(
          raster.picture,
          Math.round(x(raster.start)),
          top,
          wide,
          bottom(band) - top,
        );
      }
      context.clearRect(0, top, GUTTER, bottom(band) - top);
      this.#drawLabels(band, width);
    }
    if (this.#links.order.length > 0) {
      context.textAlign = "left";
      context.fillText("Transfers", GUTTER, this.#links.top - 8);
    }
    const step = TIME_STEPS.find((step) => (step / span) * width >= 90) ?? span;
    context.textAlign = "center";
    for (let mark = Math.ceil(start / step); x(mark * step) < GUTTER + width - 20; mark++) {
      context.fillRect(Math.round(x(mark * step)), height, 1, 4);
      context.fillText(instant(mark * step, step), x(mark * step), height + 13);
    }
  }

  /**
   * @param {Band} band
   * @param {number} width
   */
  #drawLabels({ labels, top, pitch }, width) {
    const context = this.#context;
    const gap = pitch >= 14 ? 2 : pitch >= 5 ? 1 : 0;
    const every = 2 ** Math.max(Math.ceil(Math.log2(LABEL_HEIGHT / pitch)), 0);
    context.textAlign = "right";
    context.fillStyle = ink.text;
    labels.forEach((label, row) => {
      const y = top + row * pitch;
      if (gap > 0) context.clearRect(GUTTER, y + pitch - gap, width, gap);
      const middle = y + Math.max(pitch - gap, LABEL_HEIGHT) / 2;
      if (row % every === 0) context.fillText(label, GUTTER - 8, middle, GUTTER - 8);
    });
  }

  #colour() {
    const colours = this.#names.map(giveColour);
    this.#taskShades = shades(colours, this.#alone);
    const entry = (/** @type {number} */ name) => {
      const text = visible(this.#names[name]);
      const pressed = String(name === this.#alone);
      const attributes = { "data-name": String(name), "aria-pressed": pressed, title: text };
      return h("button", attributes, swatch(colours[name]), text);
    };
    const numbers = [...this.#names.keys()].slice(1);
    const more = numbers.splice(MAX_LEGEND_NAMES).length;
    patch(byId("names"), numbers.map(entry), more > 0 && h("span", {}, `and ${more} more`));
  }

  #paint() {
    this.#painted = true;
    this.#workers.raster.paint(this.#workers.order, () => this.#taskShades);
    this.#links.raster.paint(this.#links.order, (row) => this.#linkShades[row]);
  }
}

/** @returns {Band} */
function emptyBand() {
  return { raster: new Raster(), order: [], labels: [], top: 0, pitch: 1 };
}

/**
 * @param {Band} band
 * @param {number[]} order
 * @param {(lane: number) => string} label
 * @param {number} top
 * @param {number[]} limits The height that the band should keep to, and the greatest of a lane.
 */
function arrange(band, order, label, top, [height, maxPitch]) {
  const roomy = Math.floor(Math.min(height, 200 + 2 * order.length) / order.length);
  const pitch = Math.min(Math.max(roomy, 1), maxPitch);
  Object.assign(band, { order, labels: order.map(label), top, pitch });
}

/** @param {Band} band */
function bottom({ top, order, pitch }) {
  return top + order.length * pitch;
}
