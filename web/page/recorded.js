// The feed of a report, which has no fxtail to ask. It answers the page's requests from the spans
// that the report holds, by the rules of src/model/timeline/raster.rs and view.rs.

import { clamp, sum } from "./format.js";
import { NAME_SHIFT, SHADE, STARTS } from "./raster.js";

/** @import { Feed, Message } from "./connection.js" */
/** @import { Found, InspectRequest, Update, View, ViewRequest, ViewerRequest } from "./messages.js" */
/**
 * Times are nanoseconds. `detail` is a task's job id, or the bytes of transfers.
 * @typedef {[start: number, length: number, uncovered: number, detail: number, count: number,
 *   lane: number, name: number]} Span
 */
/**
 * @typedef {Required<Pick<View, "until_seconds" | "legend" | "charts" | "whole_run" | "marks" |
 *   "longest" | "chain">> & { tasks: Span[], running: Span[], transfers: Span[] }} RecordedRun
 */

/** Marking the start of a narrower task would hide its colour. */
const MARKED_COLUMNS = 4;
const MAX_CELLS = 400_000;
const WHY_MERGED = "A report keeps no more; fxtail open shows single tasks while the trace exists.";

/** @implements {Feed} */
export class Recording {
  state = /** @type {const} */ ("report");
  silence = 0;
  hiddenJobs = 0;
  #runs;
  /** The run that the latest view was of. @type {RecordedRun | undefined} */
  #viewed;
  #onMessage;

  /**
   * @param {{ update: Update, runs: Record<string, RecordedRun> }} report
   * @param {(message: Message) => void} onMessage
   */
  constructor({ update, runs }, onMessage) {
    this.jobs = update.jobs ?? [];
    this.traces = new Map(update.traces.map((trace) => [trace.id, trace]));
    this.hints = update.hints;
    this.unreadable = update.unreadable;
    this.sweep = update.sweep;
    this.now = update.time;
    this.#runs = new Map(Object.entries(runs));
    this.#onMessage = onMessage;
    setTimeout(() => onMessage(update));
  }

  /** @param {ViewerRequest} request */
  send(request) {
    if (request.type === "find") return;
    if (request.type === "view") this.#viewed = this.#runs.get(request.trace ?? "");
    const run = this.#viewed;
    if (!run) return;
    setTimeout(() =>
      this.#onMessage(
        request.type === "view"
          ? { type: "view", ...view(run, request) }
          : { type: "inspection", request: request.request, found: find(run, request) },
      ),
    );
  }
}

/**
 * @param {RecordedRun} run
 * @param {ViewRequest} request
 * @returns {View}
 */
function view({ tasks, running, transfers, ...run }, request) {
  const { workers, links } = run.legend;
  const [span, until] = [request.span_seconds * 1e9, run.until_seconds * 1e9];
  const width = clamp(Math.floor(MAX_CELLS / (workers.length + links.length)), 1, request.columns);
  const step = Math.max(Math.ceil(span / width), 1);
  const end = request.end_seconds === null ? Math.max(until, span) : request.end_seconds * 1e9;
  const first = Math.floor(Math.max(end - span, 0) / step);
  const last = Math.max(Math.ceil(Math.min(end, until) / step), first);
  const shown = within(tasks.concat(running), first * step, last * step);
  const isCoarse = shown.some(
    ([, length, , , count]) => count > 1 && length > MARKED_COLUMNS * step,
  );
  const grid = { step, first, last };
  return {
    ...run,
    request: request.request,
    step_seconds: step / 1e9,
    columns: [first, last],
    first_column: first,
    workers: draw(shown, workers.length, grid, request.stressed_name),
    links: draw(within(transfers, first * step, last * step), links.length, grid, null),
    detail: isCoarse ? { state: "merged", reason: WHY_MERGED } : { state: "full" },
  };
}

/**
 * For each lane, pairs of a number of columns and their code.
 * @param {Span[]} spans
 * @param {number} lanes
 * @param {{ step: number, first: number, last: number }} grid
 * @param {number | null} stressed The name that takes every cell which it touches.
 */
function draw(spans, lanes, { step, first, last }, stressed) {
  const width = last - first;
  const [shares, leads, names, starts] = [0, 1, 2, 3].map(() => new Float64Array(lanes * width));
  for (const [start, wanted, uncovered, , count, lane, name] of spans) {
    const length = Math.max(wanted, 1);
    const [from, to] = [start, start + length].map((time) => clamp(time / step - first, 0, width));
    const density = Math.max(wanted - uncovered, 1) / length;
    if (count <= 1 && length >= MARKED_COLUMNS * step && start >= first * step) {
      starts[lane * width + Math.floor(from)] = STARTS;
    }
    for (let column = Math.floor(from); column < to; column++) {
      const cell = lane * width + column;
      const share = (Math.min(to, column + 1) - Math.max(from, column)) * density;
      shares[cell] += name === stressed ? 1 : share;
      // Boyer and Moore's majority vote.
      const lead = leads[cell] + (name === names[cell] ? share : -share);
      if (lead <= 0 || name === stressed) names[cell] = name;
      leads[cell] = name === stressed ? Infinity : Math.abs(lead);
    }
  }
  const code = (/** @type {number} */ cell) =>
    shares[cell] &&
    (names[cell] << NAME_SHIFT) | starts[cell] | clamp(Math.round(shares[cell] * SHADE), 1, SHADE);
  return Array.from({ length: lanes }, (_, lane) =>
    Array.from({ length: width }, (_, column) => [1, code(lane * width + column)]).flat(),
  );
}

/**
 * What a pixel shows. A task that fills its middle half is named alone.
 * @param {RecordedRun} run
 * @param {InspectRequest} request
 * @returns {Found | null}
 */
function find(run, { lane, start_seconds: fromSeconds, end_seconds: toSeconds }) {
  const [from, to] = [fromSeconds * 1e9, toSeconds * 1e9];
  const isTask = "worker" in lane;
  const number = isTask ? lane.worker : lane.link;
  const all = isTask ? run.tasks.concat(run.running) : run.transfers;
  const touching = within(all, from, to).filter((span) => span[5] === number);
  const quarter = (to - from) / 4;
  const filling = touching.find(
    ([start, length]) => start <= from + quarter && start + length >= to - quarter,
  );
  const spans = filling ? [filling] : touching;
  if (spans.length === 0) return null;
  const busy = (/** @type {Span} */ [, length, uncovered]) => length - uncovered;
  const longest = spans.reduce((a, b) => (busy(b) > busy(a) ? b : a));
  const count = sum(spans.map((span) => Math.max(span[4], 1)));
  const start = spans.reduce((first, [start]) => Math.min(first, start), Infinity) / 1e9;
  const end = spans.reduce((last, [start, length]) => Math.max(last, start + length), 0) / 1e9;
  const isOneTask = isTask && count === 1;
  return {
    count,
    start_seconds: start,
    end_seconds: end,
    busy_seconds: Math.min(sum(spans.map(busy)) / 1e9, end - start),
    name: isTask ? run.legend.names[longest[6]] : null,
    job: isOneTask ? longest[3] : null,
    running: isOneTask && run.running.includes(longest),
    cut: isOneTask && run.marks.gaps.some(([first, last]) => first === end || last === start),
    bytes: isTask ? null : sum(spans.map((span) => span[3])),
  };
}

/**
 * @param {Span[]} spans
 * @param {number} from
 * @param {number} to
 */
function within(spans, from, to) {
  return spans.filter(([start, length]) => start < to && start + length >= from);
}
