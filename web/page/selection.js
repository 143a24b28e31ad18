// Which job and which of its runs the page shows: what the address names, or else the most urgent.

import { isUrgent } from "./states.js";

/** @import { Feed } from "./connection.js" */
/** @import { Job, Trace } from "./messages.js" */

export class Selection {
  /** The id of the run. It is known before its figures are. @type {string | undefined} */
  id;
  /** Both stay as they were last seen when fxtail no longer lists them. @type {Job | undefined} */
  job;
  /** @type {Trace | undefined} */
  trace;
  /** fxtail does not list what is shown, or what the address names. */
  isGone = false;
  #address = location.hash;
  /** The viewer has followed a link or gone back, and so knows what they want to see. */
  #hasNavigated = false;
  /** The jobs that were stuck already then. @type {Set<string | undefined>} */
  #passedOver = new Set();

  /**
   * @param {Feed} feed
   * @param {boolean} isUntouched The viewer has not paused or moved the timeline.
   */
  update(feed, isUntouched) {
    const isNewAddress = location.hash !== this.#address;
    this.#hasNavigated ||= isNewAddress;
    if (isNewAddress) this.#passedOver = new Set(feed.jobs.filter(isStuck).map(keyOf));
    this.#address = location.hash;
    const named = namedInAddress();
    // An entry of the browser's history remembers its run, so that Back returns to it.
    const earlier = isNewAddress ? history.state?.trace : this.id;
    const jobs = feed.jobs.filter(({ owner }) => [undefined, String(owner)].includes(named.owner));
    const id = named.trace ?? this.#choose(jobs, named.job, earlier, isUntouched);
    if (id !== history.state?.trace) history.replaceState({ trace: id }, "");
    if (id !== this.id) this.job = this.trace = undefined;
    this.id = id;
    const job = feed.jobs.find(({ traces }) => id !== undefined && traces.includes(id));
    this.isGone = !job && (id ?? named.job) !== undefined;
    this.job = job ?? this.job;
    this.trace = feed.traces.get(id ?? "") ?? this.trace;
  }

  /**
   * @param {Job[]} all
   * @param {string | undefined} named The id of the job in the address.
   * @param {string | undefined} earlier The id of the run that was shown under this address.
   * @param {boolean} isUntouched
   */
  #choose(all, named, earlier, isUntouched) {
    const jobs = named === undefined ? all : all.filter(({ id }) => id === named);
    const current = jobs.find(({ traces }) => earlier !== undefined && traces.includes(earlier));
    if (earlier !== undefined && (!isUntouched || (named !== undefined && !current)))
      return earlier;
    // A job of the past is shown only on request.
    if (!current) return jobs.find((job) => named !== undefined || !job.is_past)?.traces[0];
    const isNewlyStuck = (/** @type {Job} */ job) =>
      isStuck(job) && !this.#passedOver.has(keyOf(job));
    const stuck = isStuck(current) ? undefined : jobs.find(isNewlyStuck);
    const job = stuck ?? (this.#hasNavigated ? undefined : moreUrgent(jobs, current)) ?? current;
    const severityOf = (/** @type {string | undefined} */ id) =>
      job.rank_figures.find(({ trace }) => trace === id)?.severity;
    const isOutlasted =
      severityOf(earlier) === "finished" && severityOf(job.traces[0]) !== "finished";
    return job !== current || job.culprit_rank !== null || isOutlasted ? job.traces[0] : earlier;
  }
}

/**
 * Two users' jobs can have the same id.
 * @param {Job | undefined} job
 */
export function keyOf(job) {
  return job && `${job.owner}:${job.id}`;
}

/** @param {{ job: string, owner?: string } | { trace: string }} target */
export function addressOf(target) {
  return `#${new URLSearchParams(target)}`;
}

export function namedInAddress() {
  const names = new URLSearchParams(location.hash.slice(1));
  const [job, owner, trace] = ["job", "owner", "trace"].map((key) => names.get(key) ?? undefined);
  return { job, owner, trace };
}

/** @param {Job} job */
function isStuck(job) {
  return job.severity === "critical" && !job.is_past;
}

/**
 * A job that is stuck or aborted displaces one that is not. Any other displaces one that has
 * finished or is of the past.
 * @param {Job[]} jobs Worst first, and those of the past last.
 * @param {Job} current
 */
function moreUrgent([worst], current) {
  const isWorse = isUrgent(worst) && !isUrgent(current);
  const outlasts =
    current.is_past || (current.severity === "finished" && worst.severity !== "finished");
  return !worst.is_past && (isWorse || outlasts) ? worst : undefined;
}
