import { SCOPE, chart, dashboard, figure, rate, selector } from "./parts.js";

const select = selector(SCOPE);

/**
 * A line for each of the ten nodes with the highest values.
 * @param {string} series
 */
const highest = (series) => ({ "{{instance}}": `topk(10, sum by (instance) (${series}))` });

/** @type {(title: string, description: string, query: string) => ReturnType<typeof figure>} */
const trouble = (title, description, query) =>
  figure({ title, description, unit: "short", steps: [[1, "red"]] }, query);

/** @type {(title: string, description: string, unit: string, queries: Record<string, string>) => ReturnType<typeof chart>} */
const third = (title, description, unit, queries) =>
  chart({ title, description, unit, width: 8 }, queries);

// "All" matches every target of Prometheus, so `up` is narrowed to jobs that scrape fxtail.
const up = `${select("up")} and on (job) ${select("fxtail_build_info")}`;
const stopped = 'state=~"size_cap|disk_full|failed"';

export default dashboard(
  {
    uid: "fxtail-daemon",
    title: "StarPU / fxtail health",
    description: "Whether the daemons keep up, and what they cost.",
  },
  [
    figure(
      { title: "Daemons", description: "Daemons that answer.", unit: "short" },
      `count(${select("fxtail_build_info")})`,
    ),
    trouble("Down", "Targets that do not answer.", `sum(1 - (${up}))`),
    trouble(
      "Hung",
      "Daemons whose decoding loop has not turned for three minutes.",
      `sum(time() - ${select("fxtail_heartbeat_timestamp_seconds")} > bool 180)`,
    ),
    trouble(
      "Outputs stopped",
      "Runs whose Paje file has stopped: at its size cap, on a full disk or after an error.",
      `sum(${select("fxtail_output_state", stopped)})`,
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
