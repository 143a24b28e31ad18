import { SCOPE, chart, choice, dashboard, figure, selector, table, total } from "./parts.js";
import { CONDITION_WORDS, NO_PROGRESS, RUN, runQueries } from "./queries.js";

const select = selector(`${SCOPE}, user=~"$user"`);
const { age, condition, current, diagnosed, executing, stale, traced } = runQueries(select);
const JOB = "user, starpu_job";

/**
 * Adds the job's name to series of its runs.
 * @param {string} series
 */
const named = (series) =>
  `(${series}) * on (${RUN}) group_left (starpu_job) ` +
  `topk by (${RUN}) (1, ${select("starpu_run_info")})`;

/** @type {(aggregation: string, series: string) => string} */
const byJob = (aggregation, series) => `${aggregation} by (${JOB}) (${named(series)})`;

/** @param {...string} kinds */
function busyShare(...kinds) {
  const [share, workers] = ["starpu_worker_busy_ratio", "starpu_workers"].map((metric) =>
    select(metric, ...kinds),
  );
  return `${byJob("sum", `${share} * ${workers}`)} / ${byJob("sum", `${workers} and ${share}`)}`;
}

const position = "starpu_diagnosis_position";
const worstFirst = `${select(position, NO_PROGRESS)} - 100 or ${select(position)}`;
const worstDiagnosis = `max by (${JOB}, name) (bottomk by (${JOB}) (1, ${named(worstFirst)}))`;
const jobLink =
  "/d/fxtail-job?var-starpu_job=${__value.raw:percentencode}" +
  "&var-user=${__data.fields.User:percentencode}&${datasource:queryparam}&${__url_time_range}";

export default dashboard(
  {
    uid: "fxtail-cluster",
    title: "StarPU / Cluster",
    description: "Every StarPU job that fxtail sees, worst first.",
    variables: [choice("user", "User", `starpu_run_info{${SCOPE}}`, { allValue: ".*" })],
  },
  [
    figure(
      { title: "Jobs", description: "Jobs that have not ended.", unit: "short" },
      total(byJob("max", select("starpu_trace_status", 'status!~"finished|aborted"'))),
    ),
    figure(
      {
        title: "No progress",
        description: "Jobs that are stalled, or have a stuck task.",
        unit: "short",
        steps: [[1, "red"]],
      },
      total(byJob("max", diagnosed(NO_PROGRESS))),
    ),
    figure(
      {
        title: "Stale",
        description: "Jobs with a process of which nothing new is known.",
        unit: "short",
        steps: [[1, "orange"]],
      },
      total(byJob("max", stale)),
    ),
    figure(
      { title: "Workers", description: "Workers of the jobs that have not ended.", unit: "short" },
      total(current("starpu_workers")),
    ),
    figure(
      { title: "Task rate", description: "Tasks that end each second.", unit: "ops" },
      total(current("starpu_tasks_executed_per_second")),
    ),
    figure(
      { title: "Flop rate", description: "Of the programs that declare flops.", unit: "flops" },
      total(current("starpu_floating_point_operations_per_second")),
    ),
    table(
      {
        title: "Jobs, worst first",
        description:
          "A job's processes on all nodes together. Busy shares cover the latest trace time. " +
          "The data age is that of the process of which least is known.",
        height: 14,
        labels: { user: "User", starpu_job: "StarPU job", name: "Diagnosis" },
        link: ["StarPU job", jobLink],
      },
      [
        { title: "Condition", query: byJob("max", condition), mappings: CONDITION_WORDS },
        { title: "Worst diagnosis", query: worstDiagnosis, labelsOnly: true },
        { title: "Busy", query: busyShare(), unit: "percentunit" },
        {
          title: "GPUs busy",
          query: busyShare('kind=~"cuda|hip|opencl|sycl"'),
          unit: "percentunit",
        },
        { title: "Data age", query: byJob("max", age), unit: "s" },
        { title: "Processes", query: `count by (${JOB}) (${select("starpu_run_info")})` },
        { title: "Time left", query: byJob("max", select("starpu_remaining_seconds")), unit: "s" },
        {
          title: "Tasks done",
          query: byJob("sum", `sum without (task) (${select("starpu_tasks_executed_total")})`),
        },
      ],
    ),
    chart(
      {
        title: "Busy share by kind of worker",
        description: "Executing time over traced time, of all jobs.",
        unit: "percentunit",
      },
      { "{{kind}}": `sum by (kind) (${executing}) / sum by (kind) (${traced})` },
    ),
    chart(
      {
        title: "Processes by diagnosis",
        description: "How many processes each diagnosis holds for.",
        unit: "short",
        stacked: true,
      },
      { "{{name}}": `sum by (name) (${select("starpu_diagnosis")}) > 0` },
    ),
  ],
);
