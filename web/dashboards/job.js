import {
  SCOPE,
  chart,
  choice,
  dashboard,
  figure,
  heatmap,
  rate,
  row,
  selector,
  table,
} from "./parts.js";
import { CONDITION_WORDS, RUN, OLD_SECONDS, runQueries } from "./queries.js";

const CHOSEN = 'starpu_job=~"$starpu_job"';
const select = selector(`${SCOPE}, trace=~"$trace"`);
const { age, condition, current, executing, traced } = runQueries(select);

/**
 * Aggregates over the chosen job. Another job may use the same path on another node, or later.
 * @param {string} aggregation
 * @param {string} series
 */
const over = (aggregation, series) =>
  `${aggregation} ((${series}) and on (${RUN}) ${select("starpu_run_info", CHOSEN)})`;

/** @type {(labels: string, series: string) => string} */
const sumBy = (labels, series) => over(`sum by (${labels})`, series);

/** @param {string} labels */
const busyBy = (labels) => `${sumBy(labels, executing)} / ${sumBy(labels, traced)}`;

/** @type {(labels: string, series: string) => string} */
const shareOfKind = (labels, series) =>
  `${sumBy(`kind, ${labels}`, series)} / on (kind) group_left () ${sumBy("kind", traced)}`;

/** @param {string} metric */
const perTraceSecond = (metric) =>
  `${rate(select(metric))} / on (${RUN}) group_left () ` +
  `max by (${RUN}) (${rate(select("starpu_trace_seconds_total"))})`;

/** @param {string} part */
const durations = (part) => select(`starpu_task_duration_seconds_${part}`);

/** @type {(labels: string, read: (series: string) => string) => string} */
const meanDuration = (labels, read) =>
  `${sumBy(labels, read(durations("sum")))} / ${sumBy(labels, read(durations("count")))}`;

const headlines = [
  figure(
    {
      title: "Condition",
      description: "The worst among the job's processes.",
      unit: "none",
      mappings: CONDITION_WORDS,
    },
    over("max", condition),
  ),
  figure(
    {
      title: "Data age",
      description: "How far the figures lag. Without a copier, they wait for FxT to flush.",
      unit: "s",
      steps: [[OLD_SECONDS, "orange"]],
    },
    over("max", age),
  ),
  figure(
    { title: "Since the last task", description: "Time since a task last ended.", unit: "s" },
    over("min", `time() - ${select("starpu_last_task_timestamp_seconds")}`),
  ),
  figure(
    { title: "Tasks done", description: "Tasks that have ended.", unit: "short" },
    over("sum", select("starpu_tasks_executed_total")),
  ),
  figure(
    { title: "Iteration", description: "As announced by the slowest process.", unit: "none" },
    over("min", select("starpu_iteration")),
  ),
  figure(
    { title: "Processes", description: "The job's processes that are watched.", unit: "short" },
    `count(${select("starpu_run_info", CHOSEN)})`,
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
      title: "Diagnoses",
      description: "How many processes each diagnosis holds for. Empty for a healthy job.",
      unit: "short",
      stacked: true,
    },
    { "{{name}}": `${sumBy("name", select("starpu_diagnosis"))} > 0` },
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
      description: "Node, rank and worker. A row is a kind of worker where the daemon sums them.",
    },
    { "{{instance}} {{rank}} {{kind}} {{worker}}": busyBy("instance, rank, kind, worker") },
  ),
  heatmap(
    {
      title: "Busy share by rank",
      description: "Node and rank. The rank that holds the others up is the busiest.",
    },
    { "{{instance}} {{rank}}": busyBy("instance, rank") },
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
      { title: "Total time", query: sumBy("task, kind", durations("sum")), unit: "s" },
      { title: "Count", query: sumBy("task, kind", durations("count")) },
      { title: "Mean", query: meanDuration("task, kind", (series) => series), unit: "s" },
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
  chart(
    { title: "MPI traffic", description: "Bytes sent in a second of trace time.", unit: "Bps" },
    { "rank {{rank}}": sumBy("rank", perTraceSecond("starpu_mpi_sent_bytes_total")) },
  ),
  chart(
    {
      title: "Mean task duration by rank",
      description: "A rank above the others may be on a slow node.",
      unit: "s",
    },
    { "{{instance}} {{rank}}": meanDuration("instance, rank", rate) },
  ),
];

export default dashboard(
  {
    uid: "fxtail-job",
    title: "StarPU / Job",
    description: "One StarPU job, with its processes on all nodes.",
    variables: [
      choice("starpu_job", "StarPU job", `starpu_run_info{${SCOPE}}`, { includeAll: false }),
      // "All" is the job's own traces, which spares Prometheus the rest of the cluster.
      choice("trace", "Trace", `starpu_run_info{${SCOPE}, ${CHOSEN}}`),
    ],
  },
  [...headlines, ...workers, ...tasks, ...data],
);
