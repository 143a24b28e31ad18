// Tasks on workers, with transfers and marks beneath, on a canvas.

import { giveColour, nthColour } from "./colours.js";
import { byId, contextOf, resetCanvas } from "./dom.js";
import { TIME_STEPS, clamp, instant } from "./format.js";
import { MarkRow, ROW_HEIGHT, marksByRow } from "./marks.js";
import { linkName } from "./names.js";
import { Raster, shades } from "./raster.js";
import { hatch } from "./scale.js";
import { ink } from "./theme.js";

/** @import { ChainStep, Lane, Legend, Marks, Trace, View } from "./messages.js" */
/** @import { Scale } from "./scale.js" */
/** @typedef {{ raster: Raster, order: number[], labels: string[], top: number, pitch: number }} Band */
/** @typedef {{ lane: number, start: number, end: number }} Stretch A time on a worker's lane. */
/**
 * @typedef {object} LaneRow
 * @property {Lane} lane
 * @property {string} label
 * @property {MarkRow["next"]} next
 */

const AXIS_HEIGHT = 22;
const CAPTION_HEIGHT = 22;
const LABEL_HEIGHT = 11;

export class Timeline {
  /** @type {Legend} */
  legend = { workers: [], links: [], names: [] };
  /** @type {Marks} */
  marks = { iterations: [], events: [], gaps: [] };
  /** @type {ChainStep[]} */
  chain = [];
  #context = contextOf(byId("lanes"));
  #workers = emptyBand();
  #links = emptyBand();
  /** A row stays once it has had a mark, so that the canvas keeps its height. @type {MarkRow[]} */
  #markRows = [];
  #taskShades = shades([]);
  /** @type {Uint32Array[]} */
  #linkShades = [];
  /** @type {string | undefined} */
  #stressed;
  #painted = false;

  /**
   * @param {View} view
   * @param {Trace} trace
   * @param {boolean} mayGrow Rows may be added, which moves what lies below them.
   */
  absorb(view, trace, mayGrow) {
    if (view.legend) {
      this.legend = view.legend;
      this.stress(this.#stressed);
    }
    if (view.marks) {
      // A gap that reaches the end is still open.
      const gaps = view.marks.gaps.map(([from, to]) => [
        from,
        to < view.until_seconds ? to : Infinity,
      ]);
      this.marks = { ...view.marks, gaps: /** @type {Marks["gaps"]} */ (gaps) };
      this.chain = view.chain ?? [];
    }
    if (mayGrow) this.#arrange(trace);
    for (const [label, marks] of Object.entries(marksByRow(this.marks, trace))) {
      const isNew = !this.#markRows.some((row) => row.label === label);
      if (mayGrow && isNew && marks.length > 0) this.#markRows.push(new MarkRow(label));
      for (const row of this.#markRows) if (row.label === label) row.marks = marks;
    }
    this.#workers.raster.absorb(view, view.workers);
    this.#links.raster.absorb(view, view.links);
    this.#painted = false;
  }

  /**
   * Fades the tasks of all other names.
   * @param {string | undefined} name
   */
  stress(name) {
    const { names } = this.legend;
    this.#stressed = name;
    this.#taskShades = shades(names.map(giveColour), this.stressedNumber);
    this.#painted = false;
  }

  get stressedNumber() {
    const number = this.#stressed === undefined ? -1 : this.legend.names.indexOf(this.#stressed);
    return number < 0 ? undefined : number;
  }

  /** The height of the middle of each row, from the top. */
  get rowMiddles() {
    const lanes = [this.#workers, this.#links].flatMap(({ order, top, pitch }) =>
      order.map((_, row) => top + (row + 0.5) * pitch),
    );
    return [...lanes, ...this.#markRows.map((_, row) => this.#marksTop + (row + 0.5) * ROW_HEIGHT)];
  }

  /** @param {number} lane A worker's. */
  middleOf(lane) {
    return (this.#workers.order.indexOf(lane) + 0.5) * this.#workers.pitch;
  }

  /**
   * @param {number} y
   * @returns {LaneRow | MarkRow | undefined}
   */
  rowAt(y) {
    for (const band of [this.#workers, this.#links]) {
      const row = Math.floor((y - band.top) / band.pitch);
      const [lane, label] = [band.order[row], band.labels[row]];
      if (!label) continue;
      return {
        lane: band === this.#workers ? { worker: lane } : { link: lane },
        label,
        next: (time, direction) => band.raster.nextTask(lane, time, direction),
      };
    }
    return this.#markRows[Math.floor((y - this.#marksTop) / ROW_HEIGHT)];
  }

  /** @param {number} time */
  whyEmpty(time) {
    return this.marks.gaps.some(([from, to]) => from <= time && time < to)
      ? "not traced"
      : "nothing recorded";
  }

  /**
   * @param {Scale} scale
   * @param {number} until The time up to which the run is known.
   * @param {Stretch[]} lit These stand out from all else, and lines join them.
   * @param {{ time: number, y: number } | undefined} cursor
   */
  draw(scale, until, lit, cursor) {
    if (!this.#painted) this.#paint();
    const context = this.#context;
    const height = Math.max(this.#marksTop + this.#markRows.length * ROW_HEIGHT, 26);
    resetCanvas(context, scale.right, height + AXIS_HEIGHT);
    context.font = `10px ${ink.font}`;
    context.textBaseline = "middle";
    context.imageSmoothingEnabled = false;
    if (this.#workers.order.length === 0) {
      context.fillStyle = hatch(context);
      context.fillRect(scale.left, 0, scale.width, height);
    }
    this.#drawBand(this.#workers, scale, until, lit);
    this.#drawBand(this.#links, scale, until, []);
    context.textAlign = "left";
    if (this.#links.order.length > 0)
      context.fillText("Transfers", scale.left, this.#links.top - 8);
    this.#markRows.forEach((row, at) => row.draw(context, scale, this.#marksTop + at * ROW_HEIGHT));
    const x = cursor ? Math.round(scale.x(cursor.time)) : -1;
    if (cursor && x >= scale.left) {
      context.fillStyle = ink.strong;
      context.fillRect(x, 0, 1, height);
      context.fillRect(x - 2, Math.round(cursor.y) - 2, 5, 5);
    }
    this.#drawAxis(scale, height);
  }

  get #marksTop() {
    return bottom(this.#links) + (this.#markRows.length > 0 ? 4 : 0);
  }

  /** @param {Trace} trace */
  #arrange(trace) {
    const { workers, links } = this.legend;
    if (workers.length === this.#workers.order.length && links.length === this.#links.order.length)
      return;
    const byNumber = [...workers.keys()].sort((a, b) => workers[a][0] - workers[b][0]);
    const byNodes = [...links.keys()].sort(
      (a, b) => links[a][0] - links[b][0] || links[a][1] - links[b][1],
    );
    arrange(this.#workers, byNumber, (lane) => workers[lane][1], 0, [520, 26]);
    const top = bottom(this.#workers) + (links.length > 0 ? CAPTION_HEIGHT : 0);
    arrange(this.#links, byNodes, (lane) => linkName(trace, links[lane]), top, [144, 16]);
    this.#linkShades = byNodes.map((_, row) => shades([nthColour(row)]));
  }

  /**
   * @param {Band} band
   * @param {Scale} scale
   * @param {number} until
   * @param {Stretch[]} lit
   */
  #drawBand(band, scale, until, lit) {
    const context = this.#context;
    const { raster, top, pitch } = band;
    const height = bottom(band) - top;
    const cover = (/** @type {number} */ from, /** @type {number} */ to) => {
      const [left, width] = scale.stretch(from, Math.min(to, until));
      if (width >= 1) context.fillRect(left, top, width, height);
    };
    const drawTasks = () => {
      const [left, width] = [
        Math.round(scale.x(raster.start)),
        (raster.span / scale.span) * scale.width,
      ];
      if (raster.picture) context.drawImage(raster.picture, left, top, width, height);
    };
    context.fillStyle = ink.lane;
    cover(0, until);
    // What has not been loaded is as unknown as what was not traced.
    context.fillStyle = hatch(context);
    const unknown = [[0, raster.start], [raster.start + raster.span, until], ...this.marks.gaps];
    for (const [from, to] of unknown) cover(from, to);
    context.globalAlpha = lit.length > 0 ? 0.25 : 1;
    drawTasks();
    context.globalAlpha = 1;
    const outlines = new Path2D();
    const joins = new Path2D();
    for (const { lane, start, end } of lit) {
      const [left, right] = [start, end].map((time) => clamp(scale.x(time), 0, scale.right + 4));
      const y = this.middleOf(lane);
      outlines.rect(left, y - pitch / 2 + 0.5, Math.max(right - left, 1), Math.max(pitch - 3, 1));
      joins.lineTo(left, y);
      joins.moveTo(right, y);
    }
    context.save();
    context.clip(outlines);
    if (lit.length > 0) drawTasks();
    context.restore();
    this.#separateLanes(band, scale);
    context.strokeStyle = ink.strong;
    context.stroke(outlines);
    context.stroke(joins);
    context.clearRect(0, top, scale.left, height);
    this.#drawLabels(band, scale);
  }

  /**
   * @param {Band} band
   * @param {Scale} scale
   */
  #separateLanes({ order, top, pitch }, { left, width }) {
    const gap = pitch >= 14 ? 2 : pitch >= 5 ? 1 : 0;
    for (let row = 1; gap > 0 && row <= order.length; row++) {
      this.#context.clearRect(left, top + row * pitch - gap, width, gap);
    }
  }

  /**
   * @param {Band} band
   * @param {Scale} scale
   */
  #drawLabels({ labels, top, pitch }, { left }) {
    const context = Object.assign(this.#context, { textAlign: "right", fillStyle: ink.text });
    const every = 2 ** Math.max(Math.ceil(Math.log2(LABEL_HEIGHT / pitch)), 0);
    for (let row = 0; row < labels.length; row += every) {
      context.fillText(
        labels[row],
        left - 8,
        top + row * pitch + Math.max(pitch - 1, LABEL_HEIGHT) / 2,
        left - 8,
      );
    }
  }

  /**
   * @param {Scale} scale
   * @param {number} top
   */
  #drawAxis(scale, top) {
    const context = Object.assign(this.#context, { textAlign: "center", fillStyle: ink.text });
    const step = TIME_STEPS.find((step) => (step / scale.span) * scale.width >= 90) ?? scale.span;
    for (
      let mark = Math.ceil(scale.start / step);
      scale.x(mark * step) < scale.right - 20;
      mark++
    ) {
      context.fillRect(Math.round(scale.x(mark * step)), top, 1, 4);
      context.fillText(instant(mark * step, step), scale.x(mark * step), top + 13);
    }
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
  Object.assign(band, { order, labels: order.map(label), top, pitch: clamp(roomy, 1, maxPitch) });
}

/** @param {Band} band */
function bottom({ top, order, pitch }) {
  return top + order.length * pitch;
}
