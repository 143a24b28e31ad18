// The jobs of a folder as one table, with a plot of the setting that was swept, and two jobs compared.

import { byId, h, onButton, patch } from "./dom.js";
import { count, duration, percent, scaled } from "./format.js";
import { visible } from "./names.js";
import { timePlot } from "./plot.js";
import { addressOf } from "./selection.js";

/** @import { RankedRun, Sweep } from "./messages.js" */
/**
 * @typedef {object} Column
 * @property {string} title
 * @property {(run: RankedRun) => string | number | null | undefined} value By which it sorts.
 * @property {(run: RankedRun) => string | Node} show
 */

const natural = new Intl.Collator("en", { numeric: true });

export class SweepTable {
  /** @type {Sweep | undefined} */
  #sweep;
  /** The column, and 1 or -1. Without one, the fastest comes first. @type {[number, number] | undefined} */
  #sort;
  /** The places of up to two rows. @type {number[]} */
  #chosen = [];
  /** @type {string | undefined} */
  #plotted;

  constructor() {
    const on = (/** @type {string} */ key, /** @type {(value: string) => void} */ change) =>
      onButton(byId("sweep"), key, (value) => {
        change(value);
        this.#render();
      });
    on("column", (column) => {
      const [was, direction] = this.#sort ?? [];
      this.#sort = [Number(column), was === Number(column) && direction === 1 ? -1 : 1];
    });
    on("choose", (place) => {
      const others = this.#chosen.filter((other) => other !== Number(place));
      this.#chosen =
        others.length < this.#chosen.length ? others : [...others.slice(-1), Number(place)];
    });
    on("plot", (name) => (this.#plotted = name));
  }

  /** @param {Sweep | undefined} sweep */
  show(sweep) {
    if (sweep === this.#sweep) return;
    [this.#sweep, this.#sort, this.#chosen, this.#plotted] = [sweep, undefined, [], undefined];
    byId("sweep").hidden = !sweep;
    this.#render();
  }

  #render() {
    const sweep = this.#sweep;
    if (!sweep) return;
    const times =
      sweep.compared === "tasks" ? "from the first task to the last" : "those of the whole runs";
    patch(
      byId("sweep"),
      h("h2", {}, "The jobs, ranked"),
      h("p", { id: "sweep-headline" }, visible(sweep.headline)),
      h("div.scrolling", {}, this.#table(sweep)),
      h("p.advice", {}, `Times are ${times}. Choose two rows to compare them.`),
      h("div.side-by-side", {}, this.#plot(sweep), this.#comparison(sweep)),
    );
  }

  /** @param {Sweep} sweep */
  #table(sweep) {
    const columns = columnsOf(sweep);
    const [sorted, direction] = this.#sort ?? [-1, 1];
    const value = columns[sorted]?.value ?? (() => 0);
    const places = [...sweep.runs.keys()].sort(
      (a, b) => direction * compare(value(sweep.runs[a]), value(sweep.runs[b])),
    );
    const heading = (/** @type {Column} */ { title }, /** @type {number} */ at) => {
      const order = at !== sorted ? "none" : direction > 0 ? "ascending" : "descending";
      return h("th", { "aria-sort": order }, h("button", { "data-column": String(at) }, title));
    };
    const row = (/** @type {number} */ place) => {
      const run = sweep.runs[place];
      const choice = {
        "data-choose": String(place),
        "aria-pressed": String(this.#chosen.includes(place)),
        "aria-label": `Choose ${visible(run.id)} for a comparison`,
      };
      return h(
        "tr",
        { "data-key": String(place) },
        h("td", {}, h("button", choice, run.shortfall ? "–" : String(place + 1))),
        columns.map(({ title, show }) => h("td", { "data-title": title }, show(run))),
      );
    };
    const headings = h("tr", {}, h("th", {}, "Place"), columns.map(heading));
    return h("table", {}, h("thead", {}, headings), h("tbody", {}, places.map(row)));
  }

  /**
   * At first it is of the setting with the most values. The other settings tell the lines apart.
   * @param {Sweep} sweep
   */
  #plot({ settings, runs }) {
    const whole = runs.filter((run) => !run.shortfall);
    const valuesOf = (/** @type {string} */ name) =>
      [...new Set(whole.map((run) => settingOf(run, name)))].sort(compare);
    const [widest] = [...settings].sort((a, b) => valuesOf(b).length - valuesOf(a).length);
    const name = this.#plotted ?? widest;
    if (name === undefined || whole.length < 2) return false;
    const others = settings.filter((other) => other !== name);
    const labelOf = (/** @type {RankedRun} */ run) =>
      others.map((other) => `${visible(other)} ${settingOf(run, other)}`).join(", ");
    const values = valuesOf(name);
    const line = (/** @type {string} */ label) => ({
      label,
      seconds: values.map(
        (value) =>
          whole.find((run) => labelOf(run) === label && settingOf(run, name) === value)?.seconds,
      ),
    });
    const choice = (/** @type {string} */ setting) =>
      h(
        "button",
        { "data-plot": setting, "aria-pressed": String(setting === name) },
        visible(setting),
      );
    return h(
      "div",
      {},
      settings.length > 1 &&
        h("div.buttons", { role: "group", "aria-label": "Plot against" }, settings.map(choice)),
      timePlot(visible(name), values, [...new Set(whole.map(labelOf))].sort(compare).map(line)),
    );
  }

  /** @param {Sweep} sweep */
  #comparison({ runs, comparisons = [] }) {
    if (this.#chosen.length < 2) return false;
    const [first, second] = [...this.#chosen].sort((a, b) => a - b);
    const text = comparisons.find(([a, b]) => a === first && b === second)?.[2];
    const tooMany =
      "With so many rows, only the comparisons with the best are kept. Give fxtail compare the job-ID.json of these two.";
    return h(
      "div",
      { id: "comparison" },
      h(
        "h3",
        {},
        `BEFORE is place ${first + 1} (${visible(runs[first].id)}), and AFTER is place ${second + 1} (${visible(runs[second].id)})`,
      ),
      h("pre", {}, text ?? tooMany),
    );
  }
}

/**
 * @param {RankedRun} run
 * @param {string} name
 */
function settingOf({ setup }, name) {
  return Object.hasOwn(setup, name) ? visible(setup[name] ?? "") : "–";
}

/**
 * Numbers go by their size, also within texts. What is not known comes last.
 * @param {ReturnType<Column["value"]>} a
 * @param {ReturnType<Column["value"]>} b
 */
function compare(a, b) {
  if (a == null || b == null) return Number(a == null) - Number(b == null);
  return Number(a) - Number(b) || natural.compare(String(a), String(b));
}

/**
 * @param {Sweep} sweep
 * @returns {Column[]}
 */
function columnsOf({ settings, runs }) {
  const spread = (/** @type {RankedRun} */ run) =>
    run.jobs.length > 1 ? (run.most_seconds - run.least_seconds) / run.seconds / 2 : null;
  /** @type {(Column | false)[]} */
  const columns = [
    ...settings.map((name) => {
      const value = (/** @type {RankedRun} */ run) => settingOf(run, name);
      return { title: visible(name), value, show: value };
    }),
    {
      title: "Time",
      value: (run) => (run.shortfall ? null : run.seconds),
      show: (run) => run.shortfall ?? duration(run.seconds),
    },
    runs.some((run) => run.jobs.length > 1) && {
      title: "Runs",
      value: (run) => run.jobs.length,
      show: (run) =>
        count(run.jobs.length) + (spread(run) === null ? "" : `, ±${percent(spread(run))}`),
    },
    runs.some((run) => run.flops_per_second !== null) && {
      title: "Speed",
      value: (run) => run.flops_per_second,
      show: (run) => scaled(run.flops_per_second, "Flop/s"),
    },
    { title: "Efficiency", value: (run) => run.efficiency, show: (run) => percent(run.efficiency) },
    {
      title: "Leading loss",
      value: (run) => run.leading_loss_share,
      show: (run) =>
        `${run.leading_loss?.replaceAll("_", " ") ?? ""} ${percent(run.leading_loss_share)}`,
    },
    {
      title: "Job",
      value: (run) => run.id,
      show: (run) => h("a", { href: addressOf({ job: run.id }) }, visible(run.id)),
    },
  ];
  return columns.filter((column) => column !== false);
}
