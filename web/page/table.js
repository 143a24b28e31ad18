// The table of tasks by name.

import { colourOf } from "./colours.js";
import { h, meter, swatch } from "./dom.js";
import { count, duration, estimate, percent, scaled, sum } from "./format.js";
import { kindName, taskName } from "./names.js";

/** @import { TaskFigures, Trace } from "./messages.js" */

/** @type {{ title: string, value: (task: TaskFigures) => number | null, show: typeof count }[]} */
const FIGURES = [
  { title: "Count", value: (task) => task.count, show: count },
  { title: "Min", value: (task) => task.min_seconds, show: duration },
  // Percentiles come from a histogram.
  { title: "Median", value: (task) => task.p50_seconds, show: estimate },
  { title: "90%", value: (task) => task.p90_seconds, show: estimate },
  { title: "99%", value: (task) => task.p99_seconds, show: estimate },
  { title: "Max", value: (task) => task.max_seconds, show: duration },
  {
    title: "Speed",
    value: (task) => (task.flops && task.seconds ? task.flops / task.seconds : null),
    show: (speed) => scaled(speed, "Flop/s"),
  },
  { title: "Total", value: (task) => (task.timed ? task.seconds : null), show: duration },
];

export const DEFAULT_SORT = "Total";

/**
 * @param {Trace} trace
 * @param {string} sort The title of a column: the largest figure comes first, or else the name.
 * @param {string | undefined} stressed The name that stands out on the timeline.
 * @param {string[]} drawn The names that the timeline tells apart, and whose longest tasks it knows.
 */
export function taskTable({ task_details: tasks }, sort, stressed, drawn) {
  const known = new Set(drawn);
  const value = FIGURES.find(({ title }) => title === sort)?.value ?? (() => 0);
  const sorted = [...tasks].sort((a, b) => (value(b) ?? 0) - (value(a) ?? 0));
  const total = sum(tasks.map((task) => task.seconds)) || 1;
  const heading = (/** @type {string} */ title) => {
    const order = title !== sort ? "none" : title === "Name" ? "ascending" : "descending";
    return h("th", { "aria-sort": order }, h("button", { "data-sort": title }, title));
  };
  const row = (/** @type {TaskFigures} */ task) => {
    const key = JSON.stringify([task.name, task.kind]);
    const cell = (/** @type {(typeof FIGURES)[number]} */ { title, value, show }) => {
      const text = show(value(task));
      const link = { "data-longest": key, title: "Show this task on the timeline" };
      return h(
        "td",
        { "data-title": title },
        title === "Max" && task.timed && known.has(task.name) ? h("button.link", link, text) : text,
      );
    };
    const name = { "data-name": task.name, "aria-pressed": String(task.name === stressed) };
    const share = task.timed ? task.seconds / total : null;
    return h(
      "tr",
      { "data-key": key },
      h("td.name", {}, h("button", name, swatch(colourOf(task.name)), taskName(task.name))),
      h("td", { "data-title": "Worker" }, kindName(task.kind)),
      FIGURES.map(cell),
      h(
        "td.share",
        { "data-title": "Share of task time" },
        meter(share ?? 0),
        h("span", {}, percent(share)),
      ),
    );
  };
  const headings = [
    heading("Name"),
    h("th", {}, "Worker"),
    ...FIGURES.map(({ title }) => heading(title)),
    h("th", {}, "Share of task time"),
  ];
  return [
    h("h2", {}, "Tasks by name, over the whole run"),
    tasks.length === 0
      ? h("p.empty", {}, "No task has ended.")
      : h("table", {}, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, sorted.map(row))),
  ];
}
