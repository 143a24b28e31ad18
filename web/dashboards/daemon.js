import { SCOPE, chart, dashboard, figure, rate, selector, total } from "./parts.js";

const select = selector(SCOPE);

/**
 * A line for each of the ten nodes with the highest values.
 * @param {string} series
 */
const highest = (series) => ({ "{{instance}}": `topk(10, sum by (instance) (${series}))` });

/** @type {(title: string, description: string, query: string, width?: number) => ReturnType<typeof figure>} */
const trouble = (title, description, query, width = 4) =>
  figure({ title, description, unit: "short", width, steps: [[1, "red"]] }, query);

/** @type {(title: string, description: string, unit: string, queries: Record<string, string>) => ReturnType<typeof chart>} */
const third = (title, description, unit, queries) =>
  chart({ title, description, unit, width: 8 }, queries);

// "All" matches every target of Prometheus, so `up` is narrowed to jobs that scrape fxtail.
// When all daemons are down, only the past or the job's name can tell which those are.
const up =
  `${select("up")} and on (job) last_over_time(${select("fxtail_build_info")}[$__range]) ` +
  `or ${select("up", 'job=~".*fxtail.*"')}`;
const stopped = 'state=~"size_cap|disk_full|failed|stalled"';

export default dashboard(
  {
    uid: "fxtail-daemon",
    title: "StarPU / fxtail health",
    description: "Whether the daemons keep up, and what they cost.",
  },
  [
    figure(
      { title: "Daemons", description: "Daemons that answer.", unit: "short" },
      `count(${select("fxtail_build_info")}) or vector(0)`,
    ),
    trouble("Down", "Targets that do not answer.", `sum(1 - (${up})) or vector(0)`),
    trouble(
      "Hung",
      "Daemons whose loop has not turned for three minutes.",
      `sum(time() - ${select("fxtail_heartbeat_timestamp_seconds")} > bool 180) or vector(0)`,
    ),
    trouble(
      "Outputs stopped",
      "Runs whose Paje file has stopped: at its size cap, on a full or stalled disk, or after an error.",
      total(select("fxtail_output_state", stopped)),
    ),
    trouble(
      "Series left out",
      "Series beyond max_series.",
      `sum(${select("fxtail_omitted_series")})`,
    ),
    figure(
      { title: "Viewers", description: "Open pages and terminal views.", unit: "short" },
      `sum(${select("fxtail_viewers")})`,
    ),
    trouble(
      "Stalled paths",
      "Files and folders whose file system does not answer.",
      total(select("fxtail_stalled_paths")),
      8,
    ),
    trouble(
      "Short of memory",
      "Runs that have lost detail to stay within limits.memory.",
      total(select("starpu_trace_caveat", 'caveat="memory_limit"')),
      8,
    ),
    trouble(
      "Trace disks full",
      "Runs that have lost records, because their trace's disk had no room.",
      total(select("fxtail_trace_disk_full")),
      8,
    ),
    third("Runs", "Traced processes, by status.", "short", {
      "{{status}}": `sum by (status) (${select("fxtail_runs")})`,
    }),
    third(
      "Events",
      "Records decoded each second, on the ten busiest nodes.",
      "ops",
      highest(rate(select("fxtail_events_total"))),
    ),
    third(
      "Backlog",
      "Bytes not decoded yet, on the ten nodes with most.",
      "bytes",
      highest(select("fxtail_backlog_bytes")),
    ),
    third(
      "Processor",
      "Share of one core, on the ten nodes that use most.",
      "percentunit",
      highest(rate(select("fxtail_process_cpu_seconds_total"))),
    ),
    third(
      "Memory",
      "Resident memory, on the ten nodes that use most.",
      "bytes",
      highest(select("fxtail_process_resident_memory_bytes")),
    ),
    third(
      "Open files",
      "Files and sockets, on the ten nodes with most.",
      "short",
      highest(select("fxtail_process_open_fds")),
    ),
    third("Free disk", "Space for the output, on the ten nodes with least.", "bytes", {
      "{{instance}}": `bottomk(10, ${select("fxtail_disk_free_bytes")})`,
    }),
    third(
      "Outputs",
      "Share of output.max_total that they take, on the ten nodes with most. Paje ends at 90%.",
      "percentunit",
      highest(
        `${select("fxtail_output_total_bytes")} / ${select("fxtail_output_max_total_bytes")}`,
      ),
    ),
    third("Free trace disk", "Space for traces, on the ten nodes with least.", "bytes", {
      "{{instance}}": `bottomk(10, min by (instance) (${select("fxtail_trace_disk_free_bytes")}))`,
    }),
    third(
      "Traces on disk",
      "Room that the traces on show take, on the ten nodes with most.",
      "bytes",
      highest(select("fxtail_trace_disk_bytes")),
    ),
    third(
      "Memory budget",
      "Share of limits.memory that the runs take, on the ten nodes with most.",
      "percentunit",
      highest(`${select("fxtail_memory_used_bytes")} / ${select("fxtail_memory_limit_bytes")}`),
    ),
    third(
      "Series",
      "Series of runs, on the ten nodes with most.",
      "short",
      highest(select("fxtail_series")),
    ),
    third("Refusals", "Requests that a check or a limit refused, each second.", "ops", {
      "{{reason}}": `sum by (reason) (${rate(select("fxtail_refusals_total"))})`,
    }),
  ],
);
