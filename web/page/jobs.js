// The list of jobs, worst first, and the ranks of an MPI job side by side.

import { h, meter } from "./dom.js";
import { count, duration, percent, scaled, sum } from "./format.js";
import { jobName, kindName, visible } from "./names.js";
import { busyShare, severityOf, stateName } from "./status.js";

/** @import { Trace } from "./messages.js" */

/** Before their first barrier, ranks share no key, and only their start tells that they belong together. */
const SAME_LAUNCH_SECONDS = 60;

/**
 * @param {Trace[]} traces Worst first.
 * @returns {Trace[][]} The ranks of each job. Jobs and ranks are worst first.
 */
export function groupJobs(traces) {
  /** @type {Trace[][]} */
  const jobs = [];
  for (const trace of traces) {
    const job = trace.rank !== null && jobs.find((ranks) => belongs(trace, ranks));
    if (job) job.push(trace);
    else jobs.push([trace]);
  }
  return jobs;
}

/**
 * @param {Trace} trace
 * @param {Trace[]} ranks
 */
function belongs(trace, ranks) {
  const [first] = ranks;
  const shared = /** @type {const} */ (["mpi_key", "ranks", "user", "hpc_job"]);
  return (
    shared.every((key) => trace[key] === first[key]) &&
    ranks.every(({ rank }) => rank !== null && rank !== trace.rank) &&
    (trace.mpi_key !== null || Math.abs(trace.start_time - first.start_time) < SAME_LAUNCH_SECONDS)
  );
}

/**
 * @param {Trace[][]} jobs
 * @param {Trace} shown
 * @param {number} now
 */
export function jobList(jobs, shown, now) {
  const chip = (/** @type {Trace} */ trace) => {
    const share = busyShare(trace, trace.kinds[0]);
    const title = `Rank ${trace.rank}: ${stateName(trace, now)}, ${percent(share)} busy`;
    return h(
      "a.chip",
      { ...linkTo(trace, shown, now), title },
      String(trace.rank),
      meter(share ?? 0),
    );
  };
  const entry = (/** @type {Trace[]} */ ranks) => {
    const [worst] = ranks;
    const owner = [worst.user, worst.hpc_job ? `job ${worst.hpc_job}` : `pid ${worst.pid}`];
    return h(
      "li.card",
      { "data-current": String(ranks.includes(shown)) },
      h(
        "a.job",
        linkTo(worst, shown, now),
        h("b", {}, jobName(worst)),
        h("span.badge", {}, stateName(worst, now)),
        h("small", {}, visible(owner.filter(Boolean).join(" · "))),
        h("p", {}, visible(worst.headline)),
      ),
      worst.rank !== null && h("div.chips", {}, byRank(ranks).map(chip)),
    );
  };
  return [h("h2", {}, `${jobs.length} jobs, worst first`), h("ul", {}, jobs.map(entry))];
}

/**
 * The rank that holds the others up looks the healthiest; its tasks' mean time gives it away.
 * @param {Trace[]} ranks
 * @param {Trace} shown
 * @param {number} now
 */
export function rankCards(ranks, shown, now) {
  const row = (/** @type {string} */ name, /** @type {string} */ value) =>
    h("p", {}, h("span", {}, name), value);
  const card = (/** @type {Trace} */ trace) =>
    h(
      "a.rank",
      { ...linkTo(trace, shown, now), title: visible(trace.headline) },
      h("p", {}, h("b", {}, `Rank ${trace.rank}`), h("span.badge", {}, stateName(trace, now))),
      trace.kinds.flatMap((kind) => [
        row(`${kindName(kind.kind)} busy`, percent(busyShare(trace, kind))),
        meter(busyShare(trace, kind) ?? 0),
      ]),
      row("Tasks done", count(trace.tasks_executed)),
      row("Mean task", duration(meanTaskSeconds(trace))),
      row("Sent", scaled(trace.mpi_sent_bytes && sum(Object.values(trace.mpi_sent_bytes)), "B")),
    );
  const title = `MPI ranks here: ${ranks.length} of ${count(shown.ranks)}`;
  return [h("h2", {}, title), h("div.ranks", {}, byRank(ranks).map(card))];
}

/** @param {Trace} trace */
export function meanTaskSeconds({ task_details: tasks }) {
  const timed = sum(tasks.map((task) => task.timed));
  return timed > 0 ? sum(tasks.map((task) => task.seconds)) / timed : null;
}

/** The id of the run that the address names. */
export function chosenId() {
  return new URLSearchParams(location.hash.slice(1)).get("trace");
}

/**
 * @param {Trace} trace
 * @param {Trace} shown
 * @param {number} now
 */
function linkTo(trace, shown, now) {
  return {
    href: `#${new URLSearchParams({ trace: trace.id })}`,
    "aria-current": String(trace === shown),
    "data-state": severityOf(trace, now),
  };
}

/** @param {Trace[]} ranks */
function byRank(ranks) {
  return [...ranks].sort((a, b) => (a.rank ?? 0) - (b.rank ?? 0));
}
