// The first screen: how the job is doing, and the few figures that say so.

import { h, meter } from "./dom.js";
import { age, count, duration, percent, scaled, sum } from "./format.js";
import { jobName, kindName, visible } from "./names.js";

/** @import { KindFigures, Trace } from "./messages.js" */

/** Data of this age is stale if newer data exists: the daemon or the link lags. */
const LAG_SECONDS = 10;

/** @param {Trace} trace */
export function isOver(trace) {
  return trace.status === "finished" || trace.status === "aborted";
}

/**
 * @param {Trace} trace
 * @param {number} now
 */
export function severityOf(trace, now) {
  const lags = (trace.live || trace.backlog_bytes > 0) && now - trace.known_until > LAG_SECONDS;
  return lags && trace.severity === "healthy" ? "stale" : trace.severity;
}

/**
 * @param {Trace} trace
 * @param {number} now
 */
export function stateName(trace, now) {
  const severity = severityOf(trace, now);
  return { unknown: trace.status, critical: "stuck" }[severity] ?? severity;
}

/**
 * Recent while the job runs, and of the whole run once it is over.
 * @param {Trace} trace
 * @param {KindFigures | undefined} kind
 */
export function busyShare(trace, kind) {
  return isOver(trace) ? kind?.busy_share : kind?.recent_busy_share;
}

/** @param {Trace} trace */
export function identity(trace) {
  const details = [
    trace.rank !== null && `rank ${trace.rank}${trace.ranks ? ` of ${trace.ranks}` : ""}`,
    trace.user ? `${trace.user}@${trace.host}` : trace.host,
    `pid ${trace.pid}`,
    trace.hpc_job && `job ${trace.hpc_job}`,
    trace.path,
  ];
  return [h("b", {}, jobName(trace)), visible(details.filter(Boolean).join(" · "))];
}

/**
 * @param {Trace} trace
 * @param {number} now
 * @param {boolean} connected
 */
export function status(trace, now, connected) {
  const [worst, ...others] = trace.diagnoses;
  const advice = (/** @type {string} */ text) => h("p.advice", {}, withCode(text));
  const inHeadline = ["critical", "slow", "aborted", "finished"].includes(trace.severity);
  const listed = inHeadline ? others : trace.diagnoses;
  return [
    h(
      "div.verdict",
      {},
      h(
        "span.badge",
        { id: "badge" },
        connected || isOver(trace) ? stateName(trace, now) : "last known",
      ),
      h(
        "div",
        {},
        h("h1", { id: "headline" }, visible(trace.headline)),
        inHeadline && worst && advice(worst.advice),
        listed.map((also) =>
          h("details", {}, h("summary", {}, visible(also.message)), advice(also.advice)),
        ),
        trace.notes.map((note) => h("p.note", {}, visible(note))),
      ),
    ),
    h("dl.tiles", {}, tiles(trace, now)),
  ];
}

/**
 * @param {Trace} trace
 * @param {number} now
 */
function tiles(trace, now) {
  const [over, workers] = [isOver(trace), trace.worker_details.length];
  const lastTask =
    trace.last_task_seconds === null ? null : now - trace.start_time - trace.last_task_seconds;
  const rate = over
    ? (trace.tasks_executed ?? 0) / (trace.elapsed_seconds || 1)
    : sum(trace.kinds.map((kind) => kind.recent_tasks_per_second ?? 0));
  const source = over
    ? "the run is over"
    : trace.live
      ? "from the job’s buffer"
      : "from FxT’s flushes";
  const busy = (/** @type {KindFigures} */ kind) => {
    const share = busyShare(trace, kind);
    return tile(
      `busy-${kind.kind}`,
      `${kindName(kind.kind)} busy`,
      percent(share),
      meter(share ?? 0),
    );
  };
  return [
    tile("age", "Data age", age(now - trace.known_until), source),
    tile(
      "last-task",
      "Last task ended",
      age(lastTask),
      lastTask === null ? "" : over || trace.live ? "ago" : "ago, as far as known",
    ),
    tile(
      "executed",
      "Tasks done",
      count(trace.tasks_executed),
      trace.tasks_executed === null ? "" : `${scaled(rate)} per second`,
    ),
    tile(
      "running",
      "Running",
      count(trace.running),
      workers === 1 ? "on 1 worker" : `on ${count(workers)} workers`,
    ),
    tile(
      "ready",
      "Ready",
      count(trace.ready),
      h("span", {}, "of ", h("span", { id: "submitted" }, count(trace.submitted)), " submitted"),
    ),
    ...trace.kinds.map(busy),
    tile(
      "iteration",
      "Iteration",
      count(trace.iteration),
      `${(over ? duration : age)(trace.elapsed_seconds)} into the run`,
    ),
  ];
}

/**
 * @param {string} id
 * @param {string} title
 * @param {string} value
 * @param {string | Node} note
 */
function tile(id, title, value, note) {
  return h("div", {}, h("dt", {}, title), h("dd.value", { id }, value), h("dd", {}, note));
}

/** @param {string[]} hints */
export function waiting(hints) {
  return [
    h("div.pulse", {}, h("i"), h("i"), h("i")),
    h("h1", {}, "Waiting for a trace"),
    h(
      "p",
      {},
      "A job appears here as soon as it writes one. To see it from its first task, start it with",
    ),
    h("code", {}, "fxtail run -- ./your-program"),
    hints.length > 0 &&
      h(
        "ul.card",
        {},
        hints.map((hint) => h("li", {}, withCode(visible(hint)))),
      ),
  ];
}

/**
 * The daemon quotes commands in backticks.
 * @param {string} sentence
 */
function withCode(sentence) {
  return sentence.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));
}
