// All the ranks of a job as one picture over time, worst first. The worst have a row each, with
// their figures. The others are thin lines below those, so that a thousand fit on one screen.

import { byId, contextOf, h, pair, patch, resetCanvas } from "./dom.js";
import { clamp, count, counted, duration, instant, percent, sum } from "./format.js";
import { culpritTitle, partName, rankList } from "./names.js";
import { hatch } from "./scale.js";
import { addressOf } from "./selection.js";
import { stateName } from "./states.js";
import { ink } from "./theme.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @import { Job, RankFigures } from "./messages.js" */

/** A job of up to this many ranks has a row for each. A larger one has half as many rows. */
const MAX_ROWS = 16;
const CROWD_HEIGHT = 200;
const MAX_LINE_HEIGHT = 8;
const COLUMNS = 128;
/** A cell of a strip is this digit when the rank was fully busy. */
const FULL = 9;

export class RankPicture {
  #canvas = byId("crowd");
  /** Worst first. @type {RankFigures[]} */
  #ranks = [];
  /** Those without a row. @type {RankFigures[]} */
  #crowd = [];
  /** @type {string | undefined} */
  #shown;
  /** What the canvas shows, since drawing a thousand ranks takes a while. @type {unknown[]} */
  #drawn = [];

  constructor() {
    const at = (/** @type {MouseEvent} */ { offsetY }) =>
      this.#crowd[
        Math.floor(clamp(offsetY / this.#canvas.clientHeight, 0, 0.999999) * this.#crowd.length)
      ];
    this.#canvas.addEventListener("click", (event) => open(at(event)));
    this.#canvas.addEventListener("pointermove", (event) => {
      if (event.pointerType === "mouse")
        showTooltip(this, details(at(event)), event.clientX, event.clientY);
    });
    this.#canvas.addEventListener("pointerleave", () => hideTooltip(this));
    this.#canvas.addEventListener("keydown", (event) => {
      const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
      if (!step) return;
      event.preventDefault();
      open(this.#crowd[this.#crowd.findIndex(({ trace }) => trace === this.#shown) + step]);
    });
    const field = /** @type {HTMLInputElement} */ (byId("rank-number"));
    field.addEventListener("change", () => {
      const found = this.#ranks.find(({ rank }) => rank === field.valueAsNumber);
      field.setCustomValidity(found || !field.value ? "" : "No such rank has been seen.");
      if (field.reportValidity()) open(found);
    });
  }

  /**
   * @param {Job} job
   * @param {string | undefined} shown The id of the run that is shown below.
   * @param {number} now
   */
  show(job, shown, now) {
    const places = new Map(this.#ranks.map(({ trace }, place) => [trace, place]));
    const place = (/** @type {RankFigures} */ { trace }) => places.get(trace) ?? places.size;
    this.#ranks = worstFirst(job);
    // A row must not slip away from under the pointer.
    if (byId("ranks").matches(":hover") && matchMedia("(hover)").matches) {
      this.#ranks.sort((a, b) => place(a) - place(b));
    }
    this.#crowd = this.#ranks.length > MAX_ROWS ? this.#ranks.slice(MAX_ROWS / 2) : [];
    this.#shown = shown;
    const listed = this.#ranks.slice(0, this.#ranks.length - this.#crowd.length);
    const chosen = this.#crowd.find(({ trace }) => trace === shown);
    const row = (/** @type {RankFigures} */ figures) => rankRow(figures, job, shown, now);
    patch(byId("rank-rows"), listed.map(row), job.missing_ranks.length > 0 && missingRow(job));
    patch(byId("chosen-rank"), chosen && row(chosen));
    patch(byId("crowd-label"), counted(this.#crowd.length, "more rank"));
    const marks = [0, 0.5, 1].map((part) =>
      instant(part * job.elapsed_seconds, job.elapsed_seconds / 50),
    );
    patch(
      byId("rank-axis"),
      marks.map((mark) => h("span", {}, mark)),
    );
    byId("crowd-row").hidden = byId("rank-search").hidden = this.#crowd.length === 0;
    const picture = [job, shown, this.#canvas.clientWidth, ink.lane];
    if (this.#crowd.length > 0 && picture.some((part, at) => part !== this.#drawn[at])) {
      this.#drawCrowd(job.elapsed_seconds);
    }
    this.#drawn = picture;
  }

  /**
   * Where there are more ranks than lines, a line has the mean of its ranks, which are alike.
   * @param {number} seconds
   */
  #drawCrowd(seconds) {
    const [context, crowd, width] = [
      contextOf(this.#canvas),
      this.#crowd,
      this.#canvas.clientWidth,
    ];
    const lines = Math.min(crowd.length, CROWD_HEIGHT);
    const pitch = Math.min(Math.floor(CROWD_HEIGHT / lines), MAX_LINE_HEIGHT);
    resetCanvas(context, width, lines * pitch);
    context.fillStyle = hatch(context);
    context.fillRect(0, 0, width, lines * pitch);
    const x = (/** @type {number} */ column) => Math.round((column / COLUMNS) * width);
    for (let line = 0; line < lines; line++) {
      const [first, end] = [line, line + 1].map((edge) =>
        Math.floor((edge * crowd.length) / lines),
      );
      const strips = crowd.slice(first, end).map((figures) => shares(figures, seconds));
      const means = strips[0].map((_, column) => mean(strips.map((strip) => strip[column])));
      for (const { from, to, share } of stretches(means)) {
        context.fillStyle = share === null ? "transparent" : shade(share);
        context.fillRect(x(from), line * pitch, x(to) - x(from), pitch);
      }
      if (pitch >= 4) context.clearRect(0, (line + 1) * pitch - 1, width, 1);
    }
    const chosen = crowd.findIndex(({ trace }) => trace === this.#shown);
    context.strokeStyle = ink.strong;
    if (chosen >= 0) {
      context.strokeRect(
        0.5,
        Math.floor((chosen * lines) / crowd.length) * pitch - 0.5,
        width - 1,
        pitch,
      );
    }
  }
}

/**
 * fxtail puts the culprit first and then orders by severity. Among equals, the least busy come
 * first, by a figure so rough that they seldom change places.
 * @param {Job} job
 */
function worstFirst({ traces, rank_figures: figures, culprit_rank: culprit }) {
  const byId = new Map(figures.map((rank) => [rank.trace, rank]));
  const ranks = traces.flatMap((id) => byId.get(id) ?? []);
  const first = culprit === null ? [] : ranks.splice(0, 1);
  const severities = [...new Set(ranks.map(({ severity }) => severity))];
  const keyed = ranks.map((rank) => {
    const busy = Math.round(mean([...rank.strip.busy].map(digit)) ?? 0);
    return { rank, key: severities.indexOf(rank.severity) * (FULL + 1) + busy };
  });
  return [...first, ...keyed.sort((a, b) => a.key - b.key).map(({ rank }) => rank)];
}

/**
 * @param {RankFigures} figures
 * @param {Job} job
 * @param {string | undefined} shown
 * @param {number} now
 */
function rankRow(figures, job, shown, now) {
  const stops = stretches(shares(figures, job.elapsed_seconds)).map(({ from, to, share }) => {
    const edges = [from, to].map((column) => `${((100 * column) / COLUMNS).toFixed(2)}%`);
    return `${share === null ? "transparent" : shade(share)} ${edges.join(" ")}`;
  });
  const isCulprit = job.culprit_rank !== null && figures.trace === job.traces[0];
  const link = {
    href: addressOf({ trace: figures.trace }),
    "aria-current": String(figures.trace === shown),
    "data-key": figures.trace,
    "data-state": isCulprit ? job.severity : figures.severity,
  };
  return h(
    "a.rank",
    link,
    h("b", {}, partName(figures)),
    h("span.badge", {}, isCulprit ? culpritTitle(job).toLowerCase() : stateName(figures, now)),
    h("span.strip", {}, h("i", { style: `background: linear-gradient(90deg, ${stops.join()})` })),
    h("small", {}, `${percent(figures.busy_share)} busy`),
    h("small", {}, `${count(figures.tasks_executed)} tasks`),
    h("small", {}, `${duration(figures.mean_task_seconds)} each`),
  );
}

/** @param {Job} job */
function missingRow({ missing_ranks: missing }) {
  const name = missing.length > 1 ? counted(missing.length, "rank") : `Rank ${missing[0]}`;
  const parts = [
    h("b", { title: rankList(missing) }, name),
    h("span.badge", {}, "missing"),
    h("span.strip"),
  ];
  return h("div.rank", { "data-state": "stale" }, parts);
}

/** @param {RankFigures} figures */
function details(figures) {
  return [
    h("b", {}, partName(figures)),
    pair("State", stateName(figures, 0)),
    pair("Busy", percent(figures.busy_share)),
    pair("Tasks done", count(figures.tasks_executed)),
    pair("Mean task", duration(figures.mean_task_seconds)),
  ];
}

/** @param {RankFigures | undefined} figures */
function open(figures) {
  if (figures) location.hash = addressOf({ trace: figures.trace });
}

/**
 * How busy a rank was in each column of a picture that covers this many seconds.
 * @param {RankFigures} figures
 * @param {number} seconds
 */
function shares({ strip }, seconds) {
  return Array.from({ length: COLUMNS }, (_, column) => {
    const ninths = digit(
      strip.busy[Math.floor((((column + 0.5) / COLUMNS) * seconds) / strip.step_seconds)],
    );
    return ninths === null ? null : ninths / FULL;
  });
}

/** @param {string | undefined} cell */
function digit(cell) {
  return cell === undefined || cell === "?" ? null : Number(cell);
}

/** @param {(number | null)[]} values */
function mean(values) {
  const known = values.filter((value) => value !== null);
  return known.length > 0 ? sum(known) / known.length : null;
}

/**
 * Joins neighbouring columns that look the same.
 * @param {(number | null)[]} columns
 */
function stretches(columns) {
  const starts = [...columns.keys()].filter((at) => at === 0 || columns[at] !== columns[at - 1]);
  return starts.map((from, at) => ({
    from,
    to: starts[at + 1] ?? columns.length,
    share: columns[from],
  }));
}

/**
 * From the colour of an idle lane to the accent.
 * @param {number} share
 */
function shade(share) {
  const channel = (/** @type {number} */ at) => {
    const [idle, busy] = [ink.lane, ink.accent].map((colour) =>
      parseInt(colour.slice(at, at + 2), 16),
    );
    return Math.round(idle + (busy - idle) * share);
  };
  return `rgb(${[1, 3, 5].map(channel).join()})`;
}
