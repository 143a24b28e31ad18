import {
  SCOPE,
  chart,
  choice,
  dashboard,
  figure,
  heatmap,
  latest,
  padded,
  rate,
  row,
  selector,
  stateTimeline,
  table,
} from "./parts.js";
import {
  CONDITION_WORDS,
  DIAGNOSIS_WORDS,
  JOB,
  JOB_COLUMNS,
  RUN,
  SOURCE,
  jobQueries,
  latestCopies,
  runQueries,
} from "./queries.js";

const USER = 'user=~"$user"';
const OWNED = `${SCOPE}, ${USER}, hpc_job=~"$hpc_job"`;
const CHOSEN = 'starpu_job=~"$starpu_job"';
const select = selector(`${OWNED}, trace=~"$trace"`);
const ofJob = selector(`${OWNED}, ${CHOSEN}`);
const { condition, lastingCondition, current, executing, traced, ofWorkers } = runQueries(select);
const job = jobQueries(ofJob);
const runs = latestCopies(select("starpu_run_info", CHOSEN));

/**
 * Aggregates over the chosen job. Another job may use the same path on another node, or later.
 * @param {string} aggregation
 * @param {string} series
 */
const over = (aggregation, series) => `${aggregation} ((${series}) and on (${RUN}) ${runs})`;

/**
 * As `sumBy`, with the label `host` too.
 * @type {(labels: string, series: string) => string}
 */
const sumByHost = (labels, series) =>
  `sum by (host, ${labels}) (${series} * on (${RUN}) group_left (host) group by (${RUN}, host) (${runs}))`;

/** @type {(labels: string, series: string) => string} */
const sumBy = (labels, series) => over(`sum by (${labels})`, series);

/** @type {(labels: string, sum?: typeof sumBy, times?: typeof ofWorkers) => string} */
const busyBy = (labels, sum = sumBy, times = { executing, traced }) =>
  `${sum(labels, times.executing)} / ${sum(labels, times.traced)}`;

/** @type {(labels: string, series: string) => string} */
const shareOfKind = (labels, series) =>
  `${sumBy(`kind, ${labels}`, series)} / on (kind) group_left () ${sumBy("kind", traced)}`;

/** @param {string} metric */
const perTraceSecond = (metric) =>
  `${rate(select(metric))} / on (${RUN}) group_left () ` +
  `max by (${RUN}) (${rate(select("starpu_trace_seconds_total"))})`;

/** @param {string} part */
const durations = (part) => select(`starpu_task_duration_seconds_${part}`);

/** @type {(labels: string, read: (series: string) => string, sum?: typeof sumBy) => string} */
const meanDuration = (labels, read, sum = sumBy) =>
  `${sum(labels, read(durations("sum")))} / ${sum(labels, read(durations("count")))}`;

/** @type {(aggregation: string, metric: string) => string} */
const across = (aggregation, metric) => over(aggregation, select(metric));

const aborted = `max(last_over_time((${job.abortedCondition})[$__range:]))`;
const worst = `max(${job.slowCondition} or ${over("max", condition)})`;
const lasting = `last_over_time((${over("max", lastingCondition)})[$__range:])`;

/**
 * A fact of the whole job, as its best source last had it.
 * @param {string} series
 */
const fact = (series) => latest(`max by (${JOB}) (${series})`);

const info = `${ofJob("starpu_job_info")} * on (${SOURCE}) group_left () ${job.best}`;
const names = `topk by (${JOB}) (1, ${info} or max_over_time((${info})[$__range:]))`;

const headlines = [
  figure(
    {
      title: "Condition",
      description: "The worst among the job's processes.",
      unit: "none",
      mappings: CONDITION_WORDS,
    },
    `${aborted} or ${worst} or ${lasting}`,
  ),
  figure(
    {
      title: "Data age",
      description: "How far the figures lag. Without a copier, they wait for FxT to flush.",
      unit: "s",
    },
    `time() - (${latest(across("min", "starpu_trace_timestamp_seconds"))})`,
  ),
  figure(
    { title: "Since the last task", description: "Time since a task last ended.", unit: "s" },
    `time() - (${latest(across("max", "starpu_last_task_timestamp_seconds"))})`,
  ),
  figure(
    { title: "Tasks done", description: "Tasks that have ended.", unit: "short" },
    latest(across("sum", "starpu_tasks_executed_total")),
  ),
  figure(
    { title: "Iteration", description: "As announced by the slowest process.", unit: "none" },
    latest(across("min", "starpu_iteration")),
  ),
  figure(
    { title: "Processes", description: "The job's processes that are watched.", unit: "short" },
    latest(`count(${runs})`),
  ),
  table(
    {
      title: "The job",
      description:
        "Both times count from its first record. Only `fxtail run` knows limit and ending.",
      height: 4,
      labels: JOB_COLUMNS,
    },
    [
      { title: "Elapsed", query: fact(job.elapsed), unit: "s" },
      { title: "Time limit", query: fact(job.limit), unit: "s" },
      { title: "Share of the limit", query: fact(job.limitUsed), unit: "percentunit" },
      {
        title: "Names",
        query: `max by (${JOB}, hpc_job, program, hosts) (${names})`,
        labelsOnly: true,
      },
      {
        title: "Kind of ending",
        query: latest(`max by (${JOB}, kind) (${job.ending})`),
        labelsOnly: true,
      },
    ],
  ),
  stateTimeline(
    {
      title: "Diagnoses over time",
      description: "Of the job as a whole, so with a slow rank. Empty for a healthy job.",
      height: 6,
      mappings: DIAGNOSIS_WORDS,
    },
    { "{{name}}": `max by (name) (${job.diagnosisStates})` },
  ),
  chart(
    { title: "Queues", description: "Submitted tasks include the ready ones.", unit: "short" },
    {
      submitted: over("sum", select("starpu_submitted_tasks")),
      ready: over("sum", select("starpu_ready_tasks")),
      running: over("sum", select("starpu_running_tasks")),
    },
  ),
  chart(
    {
      title: "Processes by diagnosis",
      description: "How many processes each diagnosis holds for.",
      unit: "short",
      stacked: true,
    },
    { "{{name}}": `${sumBy("name", select("starpu_diagnosis"))} > 0` },
  ),
];

const outlook = [
  row("Could it be faster, and when will it end"),
  chart(
    {
      title: "Time left",
      description: "Of the process that ends last. It may cover only the tasks that are submitted.",
      unit: "s",
      width: 8,
    },
    {
      likely: across("max", "starpu_remaining_seconds"),
      "at least": across("max", "starpu_remaining_low_seconds"),
      "at most": across("max", "starpu_remaining_high_seconds"),
      "time limit": `${across("min", "starpu_time_limit_timestamp_seconds")} - time()`,
    },
  ),
  chart(
    {
      title: "Progress",
      description: "Of the slowest process, as a share of what the time left covers.",
      unit: "percentunit",
      width: 8,
    },
    { progress: across("min", "starpu_progress_ratio") },
  ),
  chart(
    {
      title: "Time for an iteration",
      description: "The mean of the latest iterations, in the slowest process.",
      unit: "s",
      width: 8,
    },
    { iteration: across("max", "starpu_iteration_duration_seconds") },
  ),
  chart(
    {
      title: "Time and its bounds",
      description: "No schedule of these tasks is faster than the larger bound.",
      unit: "s",
      width: 8,
    },
    {
      taken: across("max", "starpu_span_seconds"),
      "critical path": across("max", "starpu_critical_path_seconds"),
      "area bound": across("max", "starpu_area_bound_seconds"),
    },
  ),
  chart(
    {
      title: "What held the run up",
      description: "The parts of the chain that ends in the latest task, averaged over processes.",
      unit: "s",
      width: 8,
      stacked: true,
    },
    { "{{part}}": across("avg by (part)", "starpu_chain_seconds") },
  ),
  chart(
    {
      title: "Parts of the run",
      description: "Start-up, computation, ending and untraced time, averaged over processes.",
      unit: "s",
      stacked: true,
    },
    { "{{part}}": across("avg by (part)", "starpu_account_seconds") },
  ),
  chart(
    {
      title: "Where the computation's time went",
      description:
        "Shares of the workers' time so far, averaged over the processes that have them.",
      unit: "percentunit",
    },
    { "{{kind}}: {{part}}": across("avg by (kind, part)", "starpu_account_ratio") },
  ),
  chart(
    {
      title: "Parallel efficiency",
      description: "Of a job of several ranks so far: load balance times communication efficiency.",
      unit: "percentunit",
      width: 8,
    },
    { "{{factor}}": `max by (factor) (${job.ofBest(ofJob("starpu_job_efficiency_ratio"))})` },
  ),
  chart(
    {
      title: "The most that a cure would save",
      description:
        "For each diagnosis, once a process has ended cleanly; the largest over processes.",
      unit: "s",
      width: 8,
    },
    { "{{name}}": across("max by (name)", "starpu_diagnosis_gain_seconds") },
  ),
  chart(
    {
      title: "Outlier tasks",
      description: "Tasks so far that took far longer than others of their name.",
      unit: "short",
      width: 8,
    },
    { outliers: across("sum", "starpu_outlier_tasks") },
  ),
];

const disk = [
  row("The trace's disk"),
  chart(
    { title: "Trace disk", description: "On the node where it is tightest.", unit: "bytes" },
    {
      "largest trace": across("max", "fxtail_trace_disk_bytes"),
      free: across("min", "fxtail_trace_disk_free_bytes"),
    },
  ),
  chart(
    {
      title: "Time until the disk is full",
      description: "At the traces' present rate. Empty if --keep bounds them.",
      unit: "s",
    },
    { "time left": across("min", "fxtail_trace_disk_full_in_seconds") },
  ),
];

const workers = [
  row("Workers"),
  chart(
    { title: "Busy share", description: "Executing time over traced time.", unit: "percentunit" },
    { "{{kind}}": busyBy("kind") },
  ),
  chart(
    {
      title: "Idle time by cause",
      description: "As a share of the traced time of that kind of worker.",
      unit: "percentunit",
    },
    {
      "{{kind}}: {{reason}}": shareOfKind(
        "reason",
        rate(select("starpu_worker_idle_seconds_total")),
      ),
    },
  ),
  heatmap(
    {
      title: "Busy share by worker",
      description: "Rank, node and worker. A row is a kind of worker where the daemon sums them.",
    },
    {
      "{{rank}} {{host}} {{kind}} {{worker}}": padded(
        "worker",
        padded("rank", busyBy("rank, kind, worker", sumByHost, ofWorkers)),
      ),
    },
  ),
  heatmap(
    {
      title: "Busy share by rank",
      description: "Rank and node. The rank that holds the others up is the busiest.",
    },
    { "{{rank}} {{host}}": padded("rank", busyBy("rank", sumByHost)) },
  ),
];

const tasks = [
  row("Tasks"),
  chart(
    {
      title: "Task rate",
      description: "Tasks that end in a second of trace time.",
      unit: "ops",
      width: 8,
      stacked: true,
    },
    { "{{task}}": sumBy("task", perTraceSecond("starpu_tasks_executed_total")) },
  ),
  chart(
    { title: "Mean duration", description: "Of the tasks that ended.", unit: "s", width: 8 },
    { "{{task}} on {{kind}}": meanDuration("task, kind", rate) },
  ),
  chart(
    {
      title: "Flop rate",
      description: "Over the latest trace time, if the program declares its flops.",
      unit: "flops",
      width: 8,
      stacked: true,
    },
    { "{{kind}}": sumBy("kind", current("starpu_floating_point_operations_per_second")) },
  ),
  table(
    {
      title: "Tasks by name",
      description: "Since the start of the run.",
      labels: { task: "Task", kind: "Kind of worker" },
    },
    [
      { title: "Total time", query: latest(sumBy("task, kind", durations("sum"))), unit: "s" },
      { title: "Count", query: latest(sumBy("task, kind", durations("count"))) },
      { title: "Mean", query: latest(meanDuration("task, kind", (series) => series)), unit: "s" },
    ],
  ),
];

const data = [
  row("Data"),
  chart(
    {
      title: "Bandwidth",
      description: "Between memory nodes, over the latest trace time, summed over the processes.",
      unit: "Bps",
    },
    { "{{src}} → {{dst}}": sumBy("src, dst", current("starpu_transfer_bytes_per_second")) },
  ),
  chart(
    {
      title: "Memory in use",
      description: "What StarPU has allocated, in the process that uses most.",
      unit: "bytes",
    },
    { "node {{memory_node}}": over("max by (memory_node)", select("starpu_memory_used_bytes")) },
  ),
  row("MPI"),
  figure(
    { title: "Ranks", description: "Ranks that were launched.", unit: "short", width: 12 },
    latest(`max(${ofJob("starpu_job_ranks")})`),
  ),
  figure(
    {
      title: "Culprit rank",
      description: "The rank that died first, where a hang began, or that holds the others up.",
      unit: "none",
      width: 12,
      mappings: [{ type: "value", options: { "-1": { text: "None" } } }],
    },
    latest(
      `max(${job.ofBest(ofJob("starpu_job_culprit_rank"))}) or 0 * max(${ofJob("starpu_job_ranks")}) - 1`,
    ),
  ),
  chart(
    { title: "MPI traffic", description: "Bytes in a second of trace time.", unit: "Bps" },
    {
      "rank {{rank}} sends": sumBy("rank", perTraceSecond("starpu_mpi_sent_bytes_total")),
      "rank {{rank}} receives": sumBy("rank", perTraceSecond("starpu_mpi_received_bytes_total")),
    },
  ),
  chart(
    {
      title: "Mean task duration by rank",
      description: "A rank above the others may be on a slow node.",
      unit: "s",
    },
    { "{{host}} {{rank}}": meanDuration("rank", rate, sumByHost) },
  ),
];

export default dashboard(
  {
    uid: "fxtail-job",
    title: "StarPU / Job",
    description: "One StarPU job, with its processes on all nodes.",
    variables: [
      choice("user", "User", `starpu_run_info{${SCOPE}}`, { allValue: ".*" }),
      choice("hpc_job", "Slurm job", `starpu_run_info{${SCOPE}, ${USER}}`, { allValue: ".*" }),
      choice("starpu_job", "StarPU job", `starpu_run_info{${OWNED}}`, { includeAll: false }),
      // Without a value for "All", Grafana would list a thousand traces in each selector.
      choice("trace", "Trace", ofJob("starpu_run_info"), { allValue: ".+" }),
    ],
    annotations: job.annotations,
  },
  [...headlines, ...outlook, ...workers, ...tasks, ...data, ...disk],
);
