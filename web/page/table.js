// The table of tasks by name.

import { colourOf } from "./colours.js";
import { h, meter, swatch } from "./dom.js";
import { count, duration, percent, scaled, sum } from "./format.js";
import { kindName, visible } from "./names.js";

/** @import { TaskFigures, Trace } from "./messages.js" */

/** @type {{ title: string, value: (task: TaskFigures) => number | null, show: typeof count }[]} */
const FIGURES = [
  { title: "Count", value: (task) => task.count, show: count },
  { title: "Min", value: (task) => task.min_seconds, show: duration },
  { title: "Median", value: (task) => task.p50_seconds, show: duration },
  { title: "90%", value: (task) => task.p90_seconds, show: duration },
  { title: "99%", value: (task) => task.p99_seconds, show: duration },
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
 */
export function taskTable({ task_details: tasks }, sort) {
  const value = FIGURES.find(({ title }) => title === sort)?.value ?? (() => 0);
  const sorted = [...tasks].sort((a, b) => (value(b) ?? 0) - (value(a) ?? 0));
  const total = sum(tasks.map((task) => task.seconds)) || 1;
  const heading = (/** @type {string} */ title) => {
    const order = title !== sort ? "none" : title === "Name" ? "ascending" : "descending";
    return h("th", { "aria-sort": order }, h("button", { "data-sort": title }, title));
  };
  const row = (/** @type {TaskFigures} */ task) =>
    h(
      "tr",
      {},
      h("td.name", { title: visible(task.name) }, swatch(colourOf(task.name)), visible(task.name)),
      h("td", {}, kindName(task.kind)),
      FIGURES.map((figure) => h("td", {}, figure.show(figure.value(task)))),
      h(
        "td.share",
        {},
        meter(task.seconds / total),
        h("span", {}, percent(task.timed ? task.seconds / total : null)),
      ),
    );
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
