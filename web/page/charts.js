// Draws the charts with uPlot, over the same range of time as the timeline.

import { byId, h, patch, swatch } from "./dom.js";
import { TIME_STEPS, clamp, instant } from "./format.js";
import { atTime, overRange } from "./means.js";
import { hatch } from "./scale.js";
import { ink } from "./theme.js";
import uPlot from "./uplot.js";

/** @import { Plan } from "./curves.js" */
/** @typedef {(start: number, span: number) => void} OnSelect */

const HEIGHT = 150;
const MAX_LABEL_CHARACTERS = 11;

export class Charts {
  /** By title. @type {Map<string, Chart>} */
  #charts = new Map();
  #onSelect;

  /** @param {OnSelect} onSelect */
  constructor(onSelect) {
    this.#onSelect = onSelect;
  }

  /**
   * @param {Plan[]} plans
   * @param {[number, number]} range
   */
  show(plans, range) {
    const old = this.#charts;
    const chartFor = (/** @type {Plan} */ { title }) =>
      old.get(title) ?? new Chart(title, this.#onSelect);
    this.#charts = new Map(plans.map((plan) => [plan.title, chartFor(plan)]));
    for (const [title, chart] of old) if (!this.#charts.has(title)) chart.destroy();
    const charts = [...this.#charts.values()];
    if (charts.some((chart) => !chart.element.isConnected)) {
      byId("charts").append(...charts.map((chart) => chart.element));
    }
    charts.forEach((chart, index) => chart.show(plans[index], range));
  }

  /**
   * Shows the values at the timeline's cursor, for viewers who have no pointer.
   * @param {number | undefined} time
   */
  pin(time) {
    for (const chart of this.#charts.values()) chart.pin(time);
  }

  redraw() {
    for (const chart of this.#charts.values()) chart.redraw();
  }
}

class Chart {
  #holder = h("div.plot");
  #legend = h("div.legend");
  #resizes = new ResizeObserver(() =>
    this.#plot?.setSize({ width: this.#holder.clientWidth, height: HEIGHT }),
  );
  /** @type {uPlot | undefined} */
  #plot;
  /** @type {Plan | undefined} */
  #plan;
  /** @type {[number, number]} */
  #range = [0, 1];
  /** @type {number | undefined} */
  #pinned;
  #onSelect;

  /**
   * @param {string} title
   * @param {OnSelect} onSelect
   */
  constructor(title, onSelect) {
    this.element = h("figure.card", {}, h("h2", {}, title), this.#holder, this.#legend);
    this.#onSelect = onSelect;
    this.#resizes.observe(this.#holder);
  }

  /**
   * @param {Plan} plan
   * @param {[number, number]} range
   */
  show(plan, range) {
    const looks = (/** @type {Plan | undefined} */ of) =>
      of?.series.map(({ colour }) => colour).join();
    const reusable = looks(plan) === looks(this.#plan);
    this.#plan = plan;
    this.#range = range;
    // Each interval is drawn from its own two ends, so that a gap beside it takes nothing from it.
    const time = plan.time.flatMap((end) => [end, end]).slice(1, -1);
    const curves = plan.series.map(({ values }) => values.flatMap((value) => [value, value]));
    if (plan.stacked) {
      for (let layer = 1; layer < curves.length; layer++) {
        curves[layer] = curves[layer].map((value, at) => {
          const below = curves[layer - 1][at];
          return value === null ? below : value + (below ?? 0);
        });
      }
    }
    if (this.#plot && reusable) this.#plot.setData([time, ...curves]);
    else {
      this.#plot?.destroy();
      this.#plot = new uPlot(this.#options(plan), [time, ...curves], this.#holder);
    }
    this.#showValues();
  }

  redraw() {
    this.#plot?.redraw(false, true);
  }

  destroy() {
    this.#resizes.disconnect();
    this.#plot?.destroy();
    this.element.remove();
  }

  /** @param {number | undefined} time */
  pin(time) {
    this.#pinned = time;
    this.#showValues();
  }

  /** The values under the cursor, or else those of the range. */
  #showValues() {
    const plan = this.#plan;
    if (!plan || !this.#plot) return;
    const { left = -1 } = this.#plot.cursor;
    const pointed = left < 0 ? this.#pinned : this.#plot.posToVal(left, "x");
    const { words, values } =
      pointed === undefined ? overRange(plan, this.#range) : atTime(plan, pointed, this.#range);
    const entries = plan.series.map(({ label, colour }, index) => {
      const figure = h("data", { value: String(values[index]) }, plan.show(values[index]));
      return h("span", {}, swatch(colour), label, figure);
    });
    patch(this.#legend, h("em", {}, words), entries);
  }

  /**
   * Hatches the intervals of which nothing is known.
   * @param {uPlot} plot
   */
  #drawUnknown(plot) {
    const { time = [], series = [] } = this.#plan ?? {};
    const { left, top, width, height } = plot.bbox;
    const x = (/** @type {number} */ at) =>
      clamp(plot.valToPos(time[at], "x", true), left, left + width);
    plot.ctx.save();
    plot.ctx.fillStyle = hatch(plot.ctx);
    for (let at = 0; at < time.length - 1; at++) {
      const isUnknown = series.every(({ values }) => values[at] === null);
      if (isUnknown) plot.ctx.fillRect(x(at), top, x(at + 1) - x(at), height);
    }
    plot.ctx.restore();
  }

  /**
   * @param {Plan} plan
   * @returns {uPlot.Options}
   */
  #options({ series, stacked, top, show }) {
    const axis = {
      stroke: () => ink.text,
      font: `10px ${ink.font}`,
      ticks: { show: false },
      gap: 4,
    };
    const layers = stacked ? series.slice(1) : [];
    return {
      width: this.#holder.clientWidth,
      height: HEIGHT,
      padding: [8, 20, 0, 0],
      legend: { show: false },
      cursor: {
        y: false,
        points: { show: false },
        sync: { key: "time" },
        drag: { setScale: false, dist: 4 },
      },
      scales: {
        x: { time: false, range: () => this.#range },
        y: { range: (_plot, _min, max) => [0, top ?? (max || 1) * 1.08] },
      },
      axes: [
        {
          ...axis,
          size: 22,
          space: 70,
          incrs: TIME_STEPS,
          grid: { show: false },
          values: (_plot, marks, _axis, _space, step) => marks.map((mark) => instant(mark, step)),
        },
        {
          ...axis,
          space: 28,
          grid: { stroke: () => ink.grid, width: 1 },
          size: 14 + 5.5 * Math.min(show(top ?? 888e9).length, MAX_LABEL_CHARACTERS),
          values: (_plot, marks) => marks.map(show),
        },
      ],
      series: [
        {},
        ...series.map(({ colour }) => ({
          stroke: colour,
          width: stacked ? 0 : 1.5,
          fill: colour + (stacked ? "d8" : series.length > 2 ? "00" : "1c"),
          points: { show: false },
        })),
      ],
      bands: layers.map((_, layer) => ({ series: [layer + 2, layer + 1] })),
      hooks: {
        drawClear: [(plot) => this.#drawUnknown(plot)],
        setCursor: [() => this.#showValues()],
        setSelect: [(plot) => this.#select(plot)],
      },
    };
  }

  /** @param {uPlot} plot */
  #select(plot) {
    const { left, width } = plot.select;
    const [start, end] = [left, left + width].map((x) => plot.posToVal(x, "x"));
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    if (width > 0) this.#onSelect(start, end - start);
  }
}
