// Queries about runs that the cluster's and the job's dashboards share.

import { rate } from "./parts.js";

/** @typedef {ReturnType<typeof import("./parts.js").selector>} Select */

/** The labels that tell one run from another. */
export const RUN = "job, instance, trace";
/** How late a daemon's figures may reach Prometheus, through a textfile and a scrape. */
const DELIVERY_SECONDS = 120;
export const NO_PROGRESS = 'name=~"stalled|stuck_task"';

/** The words for the values of `condition`, from the best to the worst. */
const CONDITIONS = {
  Finished: "text",
  Healthy: "green",
  "Not traced now": "blue",
  Aborted: "purple",
  Slow: "yellow",
  Stale: "orange",
  "No progress": "red",
};

/** The value for a job that has left the metrics before its end was scraped. */
export const GONE = Object.keys(CONDITIONS).length;
/** The values for jobs that are known to have ended. */
export const ENDED = ["Finished", "Aborted"].map((name) => Object.keys(CONDITIONS).indexOf(name));

const WORDS = [...Object.entries(CONDITIONS), ["No longer seen", "text"]];
export const CONDITION_WORDS = [
  {
    type: "value",
    options: { ...WORDS.map(([text, color]) => ({ text, color })) },
  },
];

/** @param {Select} select */
export function runQueries(select) {
  /** @param {string} statuses */
  const status = (statuses) => select("starpu_trace_status", `status=~"${statuses}"`);
  /** @param {string} states */
  const time = (states) => rate(select("starpu_worker_state_seconds_total", states));
  /** 1 for a run that goes on, 0 for one that has ended. */
  const goesOn = `max by (${RUN}) (${status("starting|running|paused|stale")})`;
  /** @param {...string} names */
  const diagnosed = (...names) =>
    `${select("starpu_diagnosis", ...names)} * on (${RUN}) group_left () ${goesOn}`;
  const age = `time() - ${select("starpu_trace_timestamp_seconds")}`;
  // The first release does not say when a run turns stale.
  const staleAt = ["starpu_trace_stale_timestamp_seconds", "starpu_trace_timestamp_seconds"];
  const overdue = `time() - (${staleAt.map((metric) => select(metric)).join(" or ")})`;
  // A daemon that is behind, or the textfile of one that was killed, still says "running".
  const stale =
    `(${status("stale")} == 1 or ` +
    `${status("running")} == 1 and on (${RUN}) ${overdue} > ${DELIVERY_SECONDS})`;
  /** @type {Record<keyof CONDITIONS, string>} */
  const evidence = {
    Finished: status("finished"),
    Healthy: status("running"),
    "Not traced now": status("starting|paused"),
    Aborted: status("aborted"),
    Slow: diagnosed(),
    Stale: stale,
    "No progress": diagnosed(NO_PROGRESS),
  };
  const ranked = Object.keys(CONDITIONS).map((name, rank) => {
    return `${rank} * (${evidence[/** @type {keyof CONDITIONS} */ (name)]} == 1)`;
  });
  return {
    diagnosed,
    /** Its maximum over some runs is the worst condition among them. */
    condition: ranked.reverse().join(" or "),
    age,
    stale,
    executing: time('state="executing"'),
    /** Shares divide by this, which is trace time, so a burst of flushed data cannot exceed 1. */
    traced: time('state!~"inactive|unknown"'),
    /**
     * A figure of the latest trace time, which falls to 0 when its run ends.
     * @param {string} metric
     */
    current: (metric) => `${select(metric)} * on (${RUN}) group_left () ${goesOn}`,
  };
}
