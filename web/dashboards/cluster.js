import {
  SCOPE,
  chart,
  choice,
  dashboard,
  figure,
  selector,
  stateTimeline,
  table,
  total,
} from "./parts.js";
import {
  CONDITION_WORDS,
  DIAGNOSIS_WORDS,
  JOB,
  JOB_COLUMNS,
  NO_PROGRESS,
  RUN,
  jobQueries,
  latestCopies,
  runQueries,
} from "./queries.js";

const select = selector(`${SCOPE}, user=~"$user", hpc_job=~"$hpc_job"`);
const { age, condition, current, executing, hangs, stale, traced } = runQueries(select);
const jobs = jobQueries(select);
const runs = latestCopies(select("starpu_run_info"));

/**
 * Keeps one copy of each run's series.
 * @param {string} series
 */
const once = (series) => `(${series}) and on (${RUN}) ${runs}`;

/**
 * As `once`, and adds the job's name.
 * @param {string} series
 */
const named = (series) =>
  `(${series}) * on (${RUN}) group_left (starpu_job) topk by (${RUN}) (1, ${runs}) ^ 0`;

/** @type {(aggregation: string, series: string) => string} */
const byJob = (aggregation, series) => `${aggregation} by (${JOB}) (${named(series)})`;

/** @param {string} series */
const countJobs = (series) => total(`${byJob("max", series)} unless on (${JOB}) ${jobs.end}`);

/** @param {string} series */
const ofEachJob = (series) => `max by (${JOB}) (${series})`;

/** @param {...string} kinds */
function busyShare(...kinds) {
  const [share, workers] = ["starpu_worker_busy_ratio", "starpu_workers"].map((metric) =>
    select(metric, ...kinds),
  );
  return `${byJob("sum", `${share} * ${workers}`)} / ${byJob("sum", `${workers} and ${share}`)}`;
}

const position = "starpu_diagnosis_position";
const worstFirst = `${select(position, NO_PROGRESS)} - 100 or ${select(position)}`;
// The other ranks' losses are mostly effects of a slow one.
const slowRank = jobs.ofBest(select("starpu_job_diagnosis", 'name="slow_rank"'));
const worstDiagnosis = `max by (${JOB}, name) (bottomk by (${JOB}) (1, 0 * (${slowRank}) or ${named(worstFirst)}))`;
const jobCondition = `${ofEachJob(jobs.abortedCondition)} or ${ofEachJob(`${jobs.slowCondition} or ${named(condition)}`)}`;
const jobLink =
  "/d/fxtail-job?var-starpu_job=${__value.raw:percentencode}" +
  "&var-user=${__data.fields.User:percentencode}&${datasource:queryparam}&${__url_time_range}";

export default dashboard(
  {
    uid: "fxtail-cluster",
    title: "StarPU / Cluster",
    description: "Every StarPU job that fxtail sees, worst first.",
    variables: [
      choice("user", "User", `starpu_run_info{${SCOPE}}`, { allValue: ".*" }),
      choice("hpc_job", "Slurm job", `starpu_run_info{${SCOPE}, user=~"$user"}`, {
        allValue: ".*",
      }),
    ],
    annotations: jobs.annotations,
  },
  [
    figure(
      { title: "Jobs", description: "Jobs that have not ended.", unit: "short" },
      countJobs(select("starpu_trace_status", 'status!~"finished|aborted"')),
    ),
    figure(
      {
        title: "No progress",
        description: "Jobs that are stalled, or have a stuck task.",
        unit: "short",
        steps: [[1, "red"]],
      },
      countJobs(hangs),
    ),
    figure(
      {
        title: "Stale",
        description: "Jobs with a process of which nothing new is known.",
        unit: "short",
        steps: [[1, "orange"]],
      },
      countJobs(stale),
    ),
    figure(
      { title: "Workers", description: "Workers of the jobs that have not ended.", unit: "short" },
      total(once(current("starpu_workers"))),
    ),
    figure(
      { title: "Task rate", description: "Tasks that end each second.", unit: "ops" },
      total(once(current("starpu_tasks_executed_per_second"))),
    ),
    figure(
      { title: "Flop rate", description: "Of the programs that declare flops.", unit: "flops" },
      total(once(current("starpu_floating_point_operations_per_second"))),
    ),
    table(
      {
        title: "Jobs, worst first",
        description:
          "A job's processes on all nodes together. Busy shares cover the latest trace time. " +
          "Both times count from its first record. The data age is that of the process of which least is known.",
        height: 14,
        labels: { ...JOB_COLUMNS, name: "Diagnosis" },
        link: ["StarPU job", jobLink],
      },
      [
        { title: "Condition", query: jobCondition, mappings: CONDITION_WORDS },
        { title: "Worst diagnosis", query: worstDiagnosis, labelsOnly: true },
        {
          title: "Names",
          query: `max by (${JOB}, hpc_job, program, hosts) (${jobs.ofBest(select("starpu_job_info"))})`,
          labelsOnly: true,
        },
        {
          title: "Kind of ending",
          query: `max by (${JOB}, kind) (${jobs.ending})`,
          labelsOnly: true,
        },
        { title: "Elapsed", query: ofEachJob(jobs.elapsed), unit: "s" },
        { title: "Time limit", query: ofEachJob(jobs.limit), unit: "s" },
        { title: "Busy", query: busyShare(), unit: "percentunit" },
        {
          title: "GPUs busy",
          query: busyShare('kind=~"cuda|hip|opencl|sycl"'),
          unit: "percentunit",
        },
        { title: "Data age", query: byJob("max", age), unit: "s" },
        { title: "Processes", query: `count by (${JOB}) (${runs})` },
        { title: "Time left", query: byJob("max", select("starpu_remaining_seconds")), unit: "s" },
        {
          title: "Tasks done",
          query: byJob("sum", `sum without (task) (${select("starpu_tasks_executed_total")})`),
        },
      ],
    ),
    stateTimeline(
      {
        title: "Diagnoses over time",
        description: "A row for each job and diagnosis. After its end, a job is judged as a whole.",
        mappings: DIAGNOSIS_WORDS,
      },
      { "{{starpu_job}} of {{user}}: {{name}}": `max by (${JOB}, name) (${jobs.diagnosisStates})` },
    ),
    chart(
      {
        title: "Busy share by kind of worker",
        description: "Executing time over traced time, of all jobs.",
        unit: "percentunit",
      },
      { "{{kind}}": `sum by (kind) (${once(executing)}) / sum by (kind) (${once(traced)})` },
    ),
    chart(
      {
        title: "Processes by diagnosis",
        description: "How many processes each diagnosis holds for.",
        unit: "short",
        stacked: true,
      },
      { "{{name}}": `sum by (name) (${once(select("starpu_diagnosis"))}) > 0` },
    ),
  ],
);
