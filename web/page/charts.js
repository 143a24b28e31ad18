// Draws the charts with uPlot, over the same range of time as the timeline.

import { byId, h, patch, swatch } from "./dom.js";
import { TIME_STEPS, instant } from "./format.js";
import { ink } from "./theme.js";
import uPlot from "./uplot.js";

/** @import { Plan } from "./curves.js" */
/** @typedef {(start: number, span: number) => void} OnSelect */

const HEIGHT = 150;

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
   * @param {number[]} time The ends of the curves' intervals.
   * @param {[number, number]} range
   */
  show(plans, time, range) {
    const old = this.#charts;
    const chartFor = (/** @type {Plan} */ { title }) =>
      old.get(title) ?? new Chart(title, this.#onSelect);
    this.#charts = new Map(plans.map((plan) => [plan.title, chartFor(plan)]));
    for (const [title, chart] of old) if (!this.#charts.has(title)) chart.destroy();
    const charts = [...this.#charts.values()];
    if (charts.some((chart) => !chart.element.isConnected)) {
      byId("charts").append(...charts.map((chart) => chart.element));
    }
    charts.forEach((chart, index) => chart.show(plans[index], time, range));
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
   * @param {number[]} time
   * @param {[number, number]} range
   */
  show(plan, time, range) {
    const looks = (/** @type {Plan | undefined} */ of) =>
      of?.series.map(({ colour }) => colour).join();
    const reusable = looks(plan) === looks(this.#plan);
    [this.#plan, this.#range] = [plan, range];
    // A value holds for the interval that it ends, and the first also starts it.
    const curves = plan.series.map(({ values }) => [values[0], ...values]);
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

  /** The values under the cursor, or else the mean over the range. */
  #showValues() {
    if (!this.#plan || !this.#plot) return;
    const { series, show } = this.#plan;
    const [[time], { left = -1 }] = [this.#plot.data, this.#plot.cursor];
    const pointed = this.#plot.posToVal(left, "x");
    const [from, to] = left < 0 ? this.#range : [pointed, pointed + 1e-9];
    const entries = series.map(({ label, colour, values }) => {
      let [total, covered] = [0, 0];
      values.forEach((value, at) => {
        const overlap = Math.min(time[at + 1], to) - Math.max(time[at], from);
        if (value !== null && overlap > 0)
          [total, covered] = [total + value * overlap, covered + overlap];
      });
      return h(
        "span",
        {},
        swatch(colour),
        label,
        h("b", {}, show(covered > 0 ? total / covered : null)),
      );
    });
    const moment = instant(pointed, (this.#range[1] - this.#range[0]) / 200);
    patch(this.#legend, h("em", {}, left < 0 ? "mean" : `at ${moment}`), entries);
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
    const paths = uPlot.paths.stepped?.({ align: -1 });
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
          size: 14 + 5.5 * show(top ?? 888e9).length,
          values: (_plot, marks) => marks.map(show),
        },
      ],
      series: [
        {},
        ...series.map(({ colour }) => ({
          stroke: colour,
          width: stacked ? 0 : 1.5,
          fill: colour + (stacked ? "d8" : series.length > 2 ? "00" : "1c"),
          paths,
          points: { show: false },
        })),
      ],
      bands: layers.map((_, layer) => ({ series: [layer + 2, layer + 1] })),
      hooks: {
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
