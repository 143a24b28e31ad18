// Wires the socket to the parts of the page.

import { Charts } from "./charts.js";
import { forgetColours } from "./colours.js";
import { Connection } from "./connection.js";
import { planCharts } from "./curves.js";
import { byId, h, patch } from "./dom.js";
import { age } from "./format.js";
import { listenForGestures, onButton } from "./gestures.js";
import { chosenId, groupJobs, jobList, rankCards } from "./jobs.js";
import { drawMinimap } from "./minimap.js";
import { jobName } from "./names.js";
import { identity, isOver, severityOf, stateName, status, waiting } from "./status.js";
import { DEFAULT_SORT, taskTable } from "./table.js";
import { followTheme } from "./theme.js";
import { GUTTER, Timeline } from "./timeline.js";
import { Tooltip } from "./tooltip.js";
import { Viewport } from "./viewport.js";

/** @import { Curves, Message, Trace, View, WholeRun } from "./messages.js" */

/** Figures that change faster than this cannot be read. */
const TEXT_MILLISECONDS = 250;

const connection = new Connection(receive);
const charts = new Charts((start, span) => steer((viewport) => viewport.show(start, span)));
const tooltip = new Tooltip();
/** @type {Trace | undefined} */
let shown;
let [viewport, timeline] = [new Viewport(), new Timeline()];
/** @type {WholeRun | undefined} */
let wholeRun;
/** Drawing waits for the next frame, so a slow browser skips work. @type {Curves | undefined} */
let newCurves;
let sort = DEFAULT_SORT;
let width = 0;
/** The latest request for a view. Only one is under way, so a slow link builds no queue. */
let asked = { request: 0, question: "", answered: true };
/** What the canvases show; they are drawn again when it changes. */
let drawn = "";

/** @param {Message} message */
function receive(message) {
  if (message.type === "view") absorb(message);
  else if (message.type === "inspection") tooltip.show(message);
  else if (message.type === "snapshot") {
    asked = { ...asked, question: "", answered: true };
    render();
  } else select();
}

/** Shows the run that the address names, or else stays with one until it is over and another runs. */
function select() {
  const { traces } = connection;
  const current = traces.find(({ id }) => id === shown?.id);
  const untouched = viewport.choice === "automatic" && viewport.pausedAt === null;
  const running =
    current && isOver(current) && untouched ? traces.find((trace) => !isOver(trace)) : undefined;
  const chosen = chosenId();
  const next = traces.find(({ id }) => id === chosen) ?? running ?? current ?? traces.at(0);
  if (next?.id !== shown?.id) {
    [viewport, timeline, wholeRun, drawn] = [new Viewport(), new Timeline(), undefined, ""];
    [asked.answered, newCurves] = [true, undefined];
    charts.show([], [], [0, 1]);
    const ranks = groupJobs(traces).find((job) => current && job.includes(current));
    if (!next || !ranks?.includes(next)) forgetColours();
  }
  shown = next;
  if (shown) viewport.fit(shown);
  askForView();
}

function askForView() {
  const trace = document.hidden || width <= 0 ? undefined : shown?.id;
  const view = {
    trace,
    end_seconds: viewport.pausedAt,
    span_seconds: viewport.askedSpan,
    columns: width,
  };
  const question = JSON.stringify(trace ? view : {});
  if (question === asked.question || (trace && !asked.answered)) return;
  asked = { request: asked.request + 1, question, answered: !trace };
  connection.send({ type: "view", request: asked.request, ...view });
}

/** @param {View} view */
function absorb(view) {
  if (view.request !== asked.request || !shown) return;
  [asked.answered, viewport.until, drawn] = [true, view.until_seconds, ""];
  timeline.absorb(view, shown);
  wholeRun = view.whole_run ?? wholeRun;
  newCurves = view.charts ?? newCurves;
  askForView();
}

/** @param {(viewport: Viewport) => void} change */
function steer(change) {
  change(viewport);
  select();
  renderControls();
}

function render() {
  select();
  const { state, now, traces, silence } = connection;
  const connected = state === "connected";
  const label = !connected ? state : shown ? stateName(shown, now) : "waiting";
  document.body.dataset.state = connected && shown ? severityOf(shown, now) : label;
  document.title = [label, shown && jobName(shown), "fxtail"].filter(Boolean).join(" · ");
  patch(byId("connection"), state);
  patch(byId("identity"), shown && identity(shown));
  document.body.dataset.final = String(traces.length > 0 && traces.every(isOver));
  const heard = silence < Infinity ? `Nothing heard for ${age(silence)}` : "It does not answer";
  fill(
    "outage",
    state === "disconnected" && [
      h("b", {}, "Disconnected from fxtail. "),
      `${heard}; trying again.`,
    ],
  );
  fill("waiting", connected && !shown && waiting(connection.hints));
  byId("run").hidden = !shown;
  const trace = shown;
  if (!trace) return;
  const jobs = groupJobs(traces);
  const ranks = jobs.find((job) => job.includes(trace)) ?? [];
  fill("jobs", jobs.length > 1 && jobList(jobs, trace, now));
  fill("ranks", ranks.length > 1 && rankCards(ranks, trace, now));
  fill("status", status(trace, now, connected));
  fill("tasks", taskTable(trace, sort));
  renderControls();
}

function renderControls() {
  const paused = viewport.pausedAt !== null;
  patch(byId("pause"), paused ? "Follow" : "Pause");
  byId("pause").dataset.paused = String(paused);
  byId("pause").hidden = !shown || isOver(shown);
  for (const button of byId("spans").querySelectorAll("button")) {
    button.ariaPressed = String(
      button.dataset.span === String(viewport.whole ? "whole" : viewport.span),
    );
  }
}

/**
 * @param {string} id
 * @param {import("./dom.js").Child[] | false} children `false` hides the element.
 */
function fill(id, children) {
  byId(id).hidden = !children;
  patch(byId(id), children);
}

/**
 * @param {number} time
 * @param {number} previous
 */
function frame(time, previous) {
  requestAnimationFrame((next) => frame(next, time));
  if (!shown || width <= 0) return;
  viewport.glide((time - previous) / 1000);
  tooltip.follow(timeline, viewport, width, (request) => connection.send(request));
  if (newCurves) charts.show(planCharts(newCurves, shown), newCurves.time, viewport.target);
  newCurves = undefined;
  const picture = [viewport.end, viewport.span, width, devicePixelRatio].join();
  if (picture === drawn) return;
  drawn = picture;
  timeline.draw(viewport, width);
  drawMinimap(wholeRun, viewport, width);
}

followTheme(() => {
  drawn = "";
  charts.redraw();
});
listenForGestures(steer);
onButton(byId("names"), "name", (name) => {
  timeline.toggleAlone(Number(name));
  drawn = "";
});
onButton(byId("tasks"), "sort", (title) => {
  sort = title;
  render();
});
new ResizeObserver(() => (width = byId("lanes").clientWidth - GUTTER)).observe(byId("lanes"));
addEventListener("hashchange", render);
document.addEventListener("visibilitychange", render);
setInterval(render, TEXT_MILLISECONDS);
frame(0, 0);
