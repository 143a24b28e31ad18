// Queries about runs and jobs that the cluster's and the job's dashboards share.
//
// The same job can arrive from several sources: its nodes' services, its own page, and a push. So
// each query takes one copy of each run, and the source that knows most of each job.

import { rate } from "./parts.js";

/** @typedef {ReturnType<typeof import("./parts.js").selector>} Select */

/** The labels that tell one run from another. */
export const RUN = "job, instance, user, trace";
/** Those that tell one job from another, and those that tell its sources apart too. */
export const JOB = "user, starpu_job";
export const SOURCE = `job, instance, ${JOB}`;

const EXECUTING = 'state="executing"';
const TRACED = 'state!~"inactive|unknown"';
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

/** @param {keyof CONDITIONS} name */
const valueOf = (name) => Object.keys(CONDITIONS).indexOf(name);
/** The value for a job that has left the metrics before its end was seen. */
const GONE = Object.keys(CONDITIONS).length;

const WORDS = [...Object.entries(CONDITIONS), ["No longer seen", "text"]];
export const CONDITION_WORDS = [
  {
    type: "value",
    options: { ...WORDS.map(([text, color]) => ({ text, color })) },
  },
];

export const DIAGNOSIS_WORDS = [
  {
    type: "value",
    options: { 1: { text: "Loses time", color: "yellow" }, 2: { text: "Hangs", color: "red" } },
  },
];

/**
 * One copy of each run's `starpu_run_info`, with its time as its value. The copies' ids for a run
 * can differ in the date and in the variant.
 * @param {string} info
 */
export const latestCopies = (info) =>
  `topk by (user, process) (1, label_replace(timestamp(${info}), "process", "\${1}", "run", "[^-]*-([^.]*).*"))`;

/** @param {Select} select */
export function runQueries(select) {
  /** @param {string} statuses */
  const status = (statuses) => select("starpu_trace_status", `status=~"${statuses}"`);
  /** @param {string} states */
  const time = (states) => rate(select("starpu_worker_state_seconds_total", states));
  /** The same, with a GPU's streams taken as one. @param {string} states */
  const deviceTime = (states) =>
    `(${rate(select("starpu_device_seconds_total", states))} or on (${RUN}, kind) ${time(states)})`;
  /** 1 for a run that goes on, 0 for one that has ended. */
  const goesOn = `max by (${RUN}) (${status("starting|running|paused|stale")})`;
  const known = select("starpu_trace_timestamp_seconds");
  const staleAt = `(${select("starpu_trace_stale_timestamp_seconds")} or ${known})`;
  // A daemon that is behind or was killed has left the status "running".
  const stale =
    `(${status("stale")} == 1 or ` +
    `${status("running")} == 1 and on (${RUN}) time() - ${staleAt} > ${DELIVERY_SECONDS})`;
  /** @type {[keyof CONDITIONS, string][]} The first that holds for a run counts. */
  const evidence = [
    ["Aborted", `${status("aborted")} == 1`],
    ["Finished", `${status("finished")} == 1`],
    ["No progress", `${select("starpu_diagnosis", NO_PROGRESS)} == 1`],
    ["Stale", stale],
    ["Slow", `${select("starpu_diagnosis")} == 1`],
    ["Not traced now", `${status("starting|paused")} == 1`],
    ["Healthy", `${status("running")} == 1`],
  ];
  const ranked = evidence.map(([name, holds]) => `${valueOf(name)} * (${holds})`);
  return {
    /** Its maximum over some runs is the worst condition among them. */
    condition: ranked.join(` or on (${RUN}) `),
    /** The same for when the runs are no longer seen: only an end stays true. */
    lastingCondition: [...ranked.slice(0, 2), `${GONE} * (${status(".+")} == 1)`].join(
      ` or on (${RUN}) `,
    ),
    hangs: `${select("starpu_diagnosis", NO_PROGRESS)} * on (${RUN}) group_left () ${goesOn}`,
    age: `time() - ${known}`,
    stale,
    executing: deviceTime(EXECUTING),
    /** Shares divide by this, which is trace time, so a burst of flushed data cannot exceed 1. */
    traced: deviceTime(TRACED),
    ofWorkers: { executing: time(EXECUTING), traced: time(TRACED) },
    /**
     * A figure of the latest trace time, which falls to 0 when its run ends.
     * @param {string} metric
     */
    current: (metric) => `${select(metric)} * on (${RUN}) group_left () ${goesOn}`,
  };
}

/** @param {Select} select */
export function jobQueries(select) {
  const end = select("starpu_job_end_time_seconds");
  const start = select("starpu_job_start_time_seconds");
  const elapsed = select("starpu_job_elapsed_seconds");
  /** The source of the verdict, or else the one that sees most ranks. A better one has more. */
  const best = `topk by (${JOB}) (1, ${end} or ${select("starpu_job_ranks_seen")})`;
  /** @param {string} series */
  const ofBest = (series) => `(${series}) and on (${SOURCE}) ${best}`;
  /** @param {string} severities */
  const is = (severities) => `${select("starpu_job_severity", `severity=~"${severities}"`)} == 1`;
  const diagnoses = select("starpu_job_diagnosis");
  const hangs = select("starpu_job_diagnosis", NO_PROGRESS);
  const limit = `${select("starpu_job_time_limit_timestamp_seconds")} - ${start}`;
  const ending = `${select("starpu_job_ending")} == 1`;
  const ended = `${end} * on (${SOURCE}) group_left (kind) (${ending}) or on (${SOURCE}) ${end}`;
  const seemsEnded = `(${start} + ${elapsed}) and on (${SOURCE}) ${is("finished|aborted")}`;
  const name = "{{starpu_job}} of {{user}}";
  return {
    best,
    ofBest,
    /** The jobs whose `run` has given its verdict. */
    end,
    ending: ofBest(ending),
    elapsed: ofBest(elapsed),
    /** The time from the job's first record to its limit. */
    limit: ofBest(limit),
    limitUsed: ofBest(`${elapsed} / (${limit} > 0)`),
    diagnoses: ofBest(diagnoses),
    /** Values for DIAGNOSIS_WORDS. */
    diagnosisStates: ofBest(`2 * ${hangs} or ${diagnoses}`),
    /** After a rank's death, the others may last have been seen at work. */
    abortedCondition: `${valueOf("Aborted")} * (${is("aborted")} and on (${SOURCE}) ${end})`,
    /** A slow rank shows only in the job as a whole. */
    slowCondition: `${valueOf("Slow")} * (${ofBest(is("slow"))})`,
    annotations: [
      {
        name: "Starts",
        iconColor: "green",
        expr: `1000 * (${ofBest(start)})`,
        titleFormat: `${name} starts`,
        useValueForTime: true,
      },
      {
        name: "Hangs",
        iconColor: "red",
        expr: ofBest(`${hangs} and on (${SOURCE}) ${is("critical")}`),
        titleFormat: `${name} hangs: {{name}}`,
        useValueForTime: false,
      },
      {
        name: "Ends",
        iconColor: "purple",
        expr: `1000 * (${ofBest(`${ended} or on (${SOURCE}) ${seemsEnded}`)})`,
        titleFormat: `${name} ends {{kind}}`,
        useValueForTime: true,
      },
    ],
  };
}

/** The titles of the labels that say which job a row of a table is. */
export const JOB_COLUMNS = {
  hpc_job: "Slurm job",
  user: "User",
  starpu_job: "StarPU job",
  program: "Program",
  hosts: "Hosts",
  kind: "Ending",
};
