// The few figures under a headline. Each is in the words that fit a running or an ended run.

import { h, meter } from "./dom.js";
import { age, count, counted, date, duration, estimate, percent, scaled, sum } from "./format.js";
import { kindName, culpritTitle } from "./names.js";
import { isOver } from "./states.js";

/** @import { Feed } from "./connection.js" */
/** @import { Child } from "./dom.js" */
/** @import { Job, KindFigures, Trace } from "./messages.js" */

/**
 * @param {Job} job
 * @returns {Child[]}
 */
export function jobTiles(job) {
  const missing = job.ranks - job.ranks_seen;
  const seen = `${count(job.ranks_seen)} of ${count(job.ranks)}`;
  return [
    job.processes > job.ranks && tile("processes", "Processes", count(job.processes), "in all"),
    job.ranks > 1 &&
      tile(
        "ranks-seen",
        "Ranks seen",
        seen,
        missing > 0 ? `${count(missing)} missing` : "all of them",
      ),
    job.culprit_rank !== null &&
      tile("culprit", culpritTitle(job), `Rank ${job.culprit_rank}`, "listed first below"),
    tile("job-executed", "Tasks done", count(job.tasks_executed), "by the ranks seen"),
    tile("job-elapsed", "Run time", age(job.elapsed_seconds), "from first start to last end"),
    job.efficiency &&
      tile(
        "efficiency",
        "Parallel efficiency",
        percent(job.efficiency.parallel),
        `load balance ${percent(job.efficiency.load_balance)}, `,
        `communication ${percent(job.efficiency.communication)}`,
      ),
    timeLeft("job-remaining", job),
  ];
}

/**
 * @param {Trace} trace
 * @param {Feed} feed
 * @returns {Child[]}
 */
export function runTiles(trace, feed) {
  const over = isOver(trace);
  const rate = over
    ? (trace.tasks_executed ?? 0) / (trace.traced_seconds || 1)
    : sum(trace.kinds.map((kind) => kind.recent_tasks_per_second ?? 0));
  const busy = (/** @type {KindFigures} */ kind) => {
    const overall = trace.account?.kinds.find((of) => of.kind === kind.kind)?.shares["executing"];
    const share = over ? (overall ?? kind.busy_share) : kind.recent_busy_share;
    return tile(
      `busy-${kind.kind}`,
      `${kindName(kind.kind)} busy`,
      percent(share),
      meter(share ?? 0),
    );
  };
  const pace = trace.tasks_executed !== null && `${scaled(rate)} per second`;
  return [
    ...(over ? ending(trace) : freshness(trace, feed.now)),
    tile("executed", "Tasks done", count(trace.tasks_executed), pace),
    ...(over ? leftOver(trace) : queues(trace)),
    ...trace.kinds.map(busy),
    trace.iteration !== null && iteration(trace),
    timeLeft("remaining", trace),
    messages(trace),
  ];
}

/**
 * @param {Trace} trace
 * @param {number} now
 */
function freshness(trace, now) {
  const last = trace.last_task_seconds;
  const source = trace.live ? "from the job’s buffer" : "from FxT’s flushes";
  const ago = last !== null && (trace.live ? "ago" : "ago, as far as known");
  return [
    tile("elapsed", "Run time", age(trace.elapsed_seconds), "so far"),
    tile("age", "Data age", age(now - trace.known_until), source),
    tile(
      "last-task",
      "Last task ended",
      age(last === null ? null : now - trace.start_time - last),
      ago,
    ),
  ];
}

/** @param {Trace} trace */
function ending(trace) {
  const when = date(trace.start_time + trace.elapsed_seconds);
  const computation = trace.account?.computation_seconds ?? 0;
  return [
    tile("elapsed", "Run time", duration(trace.elapsed_seconds), `until ${when}`),
    computation > 0 &&
      tile("computation", "Computation", duration(computation), "from first task to last"),
  ];
}

/** @param {Trace} trace */
function queues(trace) {
  const ready = [h("span", { id: "ready" }, count(trace.ready)), " of them ready to run"];
  return [
    tile(
      "running",
      "Running",
      count(trace.running),
      `on ${counted(trace.worker_details.length, "worker")}`,
    ),
    tile("submitted", "Waiting to run", count(trace.submitted), ...ready),
  ];
}

/**
 * Nothing runs or waits in a run that is over, but something may have when it ended.
 * @param {Trace} trace
 * @returns {Child[]}
 */
function leftOver({ status, running, submitted }) {
  if (status === "finished") return [];
  return [
    (running ?? 0) > 0 && tile("running", "Cut short", count(running), "had started"),
    (submitted ?? 0) > 0 && tile("submitted", "Never started", count(submitted), "were submitted"),
  ];
}

/** @param {Trace} trace */
function iteration({ iteration: number, iterations }) {
  const total = iterations?.total ? ` of ${count(iterations.total)}` : "";
  const drift = iterations?.drift ?? 0;
  const trend = Math.abs(drift) >= 0.05 && `, ${drift > 0 ? "+" : "−"}${percent(Math.abs(drift))}`;
  const each = iterations?.completed ? `${duration(iterations.recent_seconds)} each` : "";
  if (iterations?.is_inner) {
    return tile(
      "iteration",
      "Inner iterations done",
      `${count(iterations.completed)}${total}`,
      each,
      trend,
    );
  }
  return tile("iteration", "Iteration", `${count(number)}${total}`, each, trend);
}

/**
 * @param {string} id
 * @param {Job | Trace} judged
 */
function timeLeft(id, { remaining_seconds: seconds, forecast }) {
  if (seconds === null || !forecast) return false;
  const range = [forecast.low_seconds, forecast.high_seconds].map((end) => estimate(end).slice(2));
  const title = forecast.covers_whole_run ? "Time left" : "Time left, of what is submitted";
  const note = `${range.join(" to ")} · ${percent(forecast.progress)} done`;
  return tile(id, title, estimate(seconds), note, meter(forecast.progress));
}

/** @param {Trace} trace */
function messages({ rank, mpi_sent_bytes: sent, mpi_received_bytes: received }) {
  const total = (/** @type {typeof sent} */ byPeer) =>
    scaled(byPeer && sum(Object.values(byPeer)), "B");
  return rank !== null && tile("mpi-sent", "MPI sent", total(sent), `${total(received)} received`);
}

/**
 * @param {string} id
 * @param {string} title
 * @param {string} value
 * @param {Child[]} note
 */
function tile(id, title, value, ...note) {
  return h(
    "div",
    { "data-key": id },
    h("dt", {}, title),
    h("dd.value", { id }, value),
    h("dd", {}, note),
  );
}
