// The parts that every dashboard is made of.

/**
 * @typedef {object} Panel
 * @property {string} type
 * @property {string} title
 * @property {{w: number, h: number}} gridPos
 *
 * @typedef {object} About What a panel shows.
 * @property {string} title
 * @property {string} description
 * @property {string} unit One of Grafana's unit ids.
 * @property {number} [width] Of 24.
 * @property {number} [height]
 *
 * @typedef {Record<string, string>} Queries PromQL by legend.
 * @typedef {[number, string]} Step The value from which a colour applies.
 *
 * @typedef {object} Annotation
 * @property {string} name
 * @property {string} iconColor
 * @property {string} expr
 * @property {string} titleFormat
 * @property {boolean} useValueForTime The value is the time, in ms. If not, it marks a span.
 *
 * @typedef {object} Column
 * @property {string} title
 * @property {string} query
 * @property {string} [unit]
 * @property {object[]} [mappings] Values shown as coloured words.
 * @property {boolean} [labelsOnly] The query is there for its labels.
 */

const datasource = { type: "prometheus", uid: "${datasource}" };

/** The matchers that every selector needs. */
export const SCOPE = 'job=~"$job", instance=~"$instance"';

/** Who sends figures. A `run` that pushes has only its job's. */
const SENDERS = '__name__=~"fxtail_build_info|starpu_job_info"';

/**
 * @param {string} scope
 * @returns {(metric: string, ...matchers: string[]) => string}
 */
export function selector(scope) {
  return (metric, ...matchers) => `${metric}{${[scope, ...matchers].join(", ")}}`;
}

/** @param {string} series */
export const rate = (series) => `rate(${series}[$__rate_interval])`;

/**
 * The latest value in the dashboard's time range, so that a job which has ended keeps its figures.
 * @param {string} query
 */
export const latest = (query) => `(${query}) or last_over_time((${query})[$__range:])`;

/**
 * A sum that is 0 when figures arrive and have nothing to add up.
 * @param {string} series
 */
export const total = (series) =>
  `sum(${series}) or 0 * count(fxtail_build_info{${SCOPE}} or starpu_job_info{${SCOPE}})`;

/**
 * Pads the number in a label with zeros, since Prometheus and Grafana sort labels as text.
 * @param {string} label
 * @param {string} series
 */
export function padded(label, series) {
  return ["000", "00", "0"].reduce((inner, zeros, index) => {
    const pattern = `([^0-9]*)([0-9]{${index + 1}}([^0-9].*)?)`;
    return `label_replace(${inner}, "${label}", "\${1}${zeros}\${2}", "${label}", "${pattern}")`;
  }, series);
}

/** @param {number} index */
const refId = (index) => String.fromCharCode(65 + index);

/**
 * @param {string} type
 * @param {About} about
 * @param {Queries} queries
 * @param {{options: object, field?: object, overrides?: object[], target?: object}} looks
 */
function panel(type, about, queries, { options, field, overrides = [], target }) {
  const { title, description, unit, width = 12, height = 8 } = about;
  const targets = Object.entries(queries).map(([legendFormat, expr], index) => {
    return { refId: refId(index), datasource, expr, legendFormat, ...(target ?? { range: true }) };
  });
  const fieldConfig = { defaults: { unit, ...field }, overrides };
  const gridPos = { w: width, h: height };
  return { type, title, description, datasource, gridPos, targets, fieldConfig, options };
}

/**
 * @param {About & {stacked?: boolean}} about
 * @param {Queries} queries
 */
export function chart(about, queries) {
  return panel("timeseries", about, queries, {
    field: {
      min: 0,
      color: { mode: "palette-classic" },
      custom: {
        fillOpacity: about.stacked ? 60 : 8,
        stacking: { mode: about.stacked ? "normal" : "none" },
        ...(about.unit === "percentunit" && { axisSoftMax: 1 }),
      },
    },
    options: {
      legend: { showLegend: true, displayMode: "list", placement: "bottom", calcs: [] },
      tooltip: { mode: "multi", sort: "desc" },
    },
  });
}

/**
 * One figure, as it is now.
 * @param {About & {steps?: Step[], mappings?: object[]}} about
 * @param {string} query
 */
export function figure(about, query) {
  const steps = [[null, "text"], ...(about.steps ?? [])].map(([value, color]) => ({
    value,
    color,
  }));
  const queries = { [about.title]: query };
  return panel("stat", { width: 4, height: 4, ...about }, queries, {
    target: { instant: true },
    field: { thresholds: { mode: "absolute", steps }, mappings: about.mappings ?? [] },
    options: {
      reduceOptions: { calcs: ["lastNotNull"] },
      colorMode: "value",
      graphMode: "none",
      justifyMode: "auto",
      textMode: "value",
      orientation: "auto",
      wideLayout: true,
      showPercentChange: false,
      percentChangeColorMode: "standard",
    },
  });
}

/**
 * A row for each series, coloured by a share.
 * @param {Omit<About, "unit">} about
 * @param {Queries} queries
 */
export function heatmap(about, queries) {
  const unit = "percentunit";
  const scale = { fill: "dark-orange", exponent: 0.5, steps: 64, reverse: false, min: 0, max: 1 };
  return panel("heatmap", { unit, height: 10, ...about }, queries, {
    options: {
      calculate: false,
      color: { mode: "scheme", scheme: "Viridis", ...scale },
      // By default Grafana hides zeros, which here are the idle workers.
      filterValues: { le: -1 },
      rowsFrame: { layout: "unknown", value: "Busy" },
      cellValues: { unit },
      cellGap: 0,
      showValue: "never",
      yAxis: { axisPlacement: "left", reverse: true },
      legend: { show: true },
      tooltip: { mode: "single" },
      exemplars: { color: "red" },
    },
  });
}

/**
 * A row for each series, with a bar for each span in which it has a value.
 * @param {Omit<About, "unit"> & {mappings: object[]}} about
 * @param {Queries} queries
 */
export function stateTimeline(about, queries) {
  return panel("state-timeline", { unit: "none", width: 24, ...about }, queries, {
    field: {
      color: { mode: "fixed", fixedColor: "text" },
      mappings: about.mappings,
      custom: { fillOpacity: 80, lineWidth: 0, spanNulls: false },
    },
    options: {
      showValue: "never",
      rowHeight: 0.8,
      mergeValues: true,
      legend: { showLegend: true, displayMode: "list", placement: "bottom", calcs: [] },
      tooltip: { mode: "single", sort: "none" },
    },
  });
}

/**
 * A row for each set of labels, sorted by the first column, highest first.
 * @param {Omit<About, "unit"> & {labels: Record<string, string>, link?: [string, string]}} about
 *   `labels` gives the titles of label columns. `link` is one of those titles, and a URL.
 * @param {Column[]} columns
 */
export function table(about, columns) {
  /** @type {(name: string, properties: Record<string, unknown>) => object} */
  const override = (name, properties) => ({
    matcher: { id: "byName", options: name },
    properties: Object.entries(properties).map(([id, value]) => ({ id, value })),
  });
  const overrides = columns.flatMap(({ title, unit = "short", mappings, labelsOnly }) => {
    const words = mappings && { mappings, "custom.cellOptions": { type: "color-text" } };
    return labelsOnly ? [] : [override(title, { unit, ...words })];
  });
  if (about.link) {
    overrides.push(override(about.link[0], { links: [{ title: "Open", url: about.link[1] }] }));
  }
  const values = columns.map((column, index) => ({ name: `Value #${refId(index)}`, ...column }));
  const shown = [
    ...Object.entries(about.labels),
    ...values.filter((column) => !column.labelsOnly).map(({ name, title }) => [name, title]),
  ];
  const unused = values.filter((column) => column.labelsOnly).map((column) => column.name);
  const organised = {
    excludeByName: Object.fromEntries(["Time", ...unused].map((name) => [name, true])),
    indexByName: Object.fromEntries(shown.map(([name], index) => [name, index])),
    renameByName: Object.fromEntries(shown),
  };
  const queries = Object.fromEntries(columns.map(({ title, query }) => [title, query]));
  const sortBy = [{ displayName: columns[0]?.title, desc: true }];
  return {
    ...panel("table", { unit: "none", width: 24, ...about }, queries, {
      target: { instant: true, format: "table" },
      overrides,
      options: { frameIndex: 0, showHeader: true, sortBy },
    }),
    transformations: [
      { id: "merge", options: {} },
      { id: "organize", options: organised },
    ],
  };
}

/** @param {string} title */
export function row(title) {
  return { type: "row", title, collapsed: false, panels: [], gridPos: { w: 24, h: 1 } };
}

/**
 * A choice among the values of a label.
 * @param {string} name The label's.
 * @param {string} label What the reader sees.
 * @param {string} series
 * @param {{allValue?: string, includeAll?: boolean}} [all]
 */
export function choice(name, label, series, all) {
  const query = `label_values(${series}, ${name})`;
  const [onTimeChange, naturalOrder] = [2, 7];
  const start = all?.includeAll === false ? {} : { current: { text: "All", value: "$__all" } };
  const variable = { type: "query", name, label, datasource, query, multi: true, includeAll: true };
  return { ...variable, refresh: onTimeChange, sort: naturalOrder, ...start, ...all };
}

/**
 * Lays the panels out from left to right.
 * @param {{uid: string, title: string, description: string, variables?: object[],
 *   annotations?: Annotation[]}} about
 * @param {Panel[]} panels
 */
export function dashboard({ variables = [], annotations = [], ...about }, panels) {
  let x = 0;
  let y = 0;
  let bottom = 0;
  const placed = panels.map((panel, index) => {
    const { w, h } = panel.gridPos;
    if (x + w > 24) {
      x = 0;
      y = bottom;
    }
    const gridPos = { x, y, w, h };
    x += w;
    bottom = Math.max(bottom, y + h);
    return { id: index + 1, ...panel, gridPos };
  });
  const list = [
    { type: "datasource", name: "datasource", label: "Data source", query: "prometheus" },
    choice("job", "Job", `{${SENDERS}}`, { allValue: ".+" }),
    choice("instance", "Instance", `{${SENDERS}, job=~"$job"}`, { allValue: ".+" }),
    ...variables,
  ];
  const tags = ["fxtail"];
  const link = { type: "dashboards", title: "fxtail", icon: "", tooltip: "", tags };
  return {
    ...about,
    tags,
    schemaVersion: 39,
    editable: false,
    graphTooltip: 1,
    refresh: "30s",
    time: { from: "now-1h", to: "now" },
    annotations: { list: annotations.map((it) => ({ ...it, datasource, enable: true })) },
    links: [{ ...link, asDropdown: false, targetBlank: false, includeVars: false, keepTime: true }],
    templating: { list },
    panels: placed,
  };
}
