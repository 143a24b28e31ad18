// Wires the feed to the parts of the page. Text is renewed by `render`, and canvases by `frame`.

import { accountCard } from "./account.js";
import { Charts } from "./charts.js";
import { forgetColours } from "./colours.js";
import { Connection } from "./connection.js";
import { listenToControls, showControls } from "./controls.js";
import { byId, fill, onButton, patch } from "./dom.js";
import { listenForGestures } from "./gestures.js";
import { jobList } from "./jobs.js";
import { legend } from "./legend.js";
import { programName } from "./names.js";
import { allAreOver, hiddenJobs, notFound, outage, unreadable, waiting } from "./notices.js";
import { predictionCard } from "./prediction.js";
import { RankPicture } from "./ranks.js";
import { Recording } from "./recorded.js";
import { Selection, keyOf, namedInAddress } from "./selection.js";
import { speed } from "./speed.js";
import { isOver, severityOf, stateName } from "./states.js";
import { identity, jobSetup, jobStatus, runStatus } from "./status.js";
import { holdStill, offer } from "./stillness.js";
import { SweepTable } from "./sweep.js";
import { DEFAULT_SORT, taskTable } from "./table.js";
import { followTheme } from "./theme.js";
import { Viewer } from "./viewer.js";

/** @import { Feed, Message } from "./connection.js" */
/** @import { Trace } from "./messages.js" */

/** Figures that change faster than this cannot be read. */
const TEXT_MILLISECONDS = 250;

const recorded = document.getElementById("recording")?.textContent;
/** @type {Feed} */
const feed = recorded ? new Recording(JSON.parse(recorded), receive) : new Connection(receive);
const selection = new Selection();
const ranks = new RankPicture();
const sweep = new SweepTable();
const charts = new Charts((start, span) => steer(({ viewport }) => viewport.show(start, span)));
let viewer = new Viewer(undefined, feed, charts);
let sort = DEFAULT_SORT;
let showsAllNames = false;
/** What this connection has asked fxtail to look for. @type {string | undefined} */
let sought;

/** @param {Message} message */
function receive(message) {
  if (message.type === "view") viewer.absorb(message, selection.trace);
  else if (message.type === "inspection") viewer.inspector.absorb(message);
  else if (message.type === "update") select();
  else {
    viewer.reconnect();
    sought = undefined;
    render();
  }
}

function select() {
  const [earlierJob, earlierTrace] = [keyOf(selection.job), selection.trace];
  selection.update(feed, viewer.isUntouched);
  if (selection.id !== viewer.id) {
    const earlier = viewer;
    earlier.inspector.forget();
    viewer = new Viewer(selection.id, feed, charts);
    holdStill(false);
    if (keyOf(selection.job) !== earlierJob) forgetColours();
    else if (earlierTrace && Number(selection.job?.ranks) > 1) {
      const start = selection.trace?.start_time ?? earlierTrace.start_time;
      viewer.viewport.takeOver(earlier.viewport, earlierTrace.start_time - start);
    }
  }
  const { job, trace } = namedInAddress();
  const id = trace ?? job;
  if (selection.isGone && id && id !== sought) feed.send({ type: "find", id: (sought = id) });
  if (selection.trace) viewer.viewport.fit(selection.trace);
  viewer.ask();
}

/** @param {(viewer: Viewer) => void} change */
function steer(change) {
  change(viewer);
  viewer.redraw();
  select();
  holdStill(viewer.isPaused);
  if (selection.trace) showControls(viewer, selection.trace, feed);
}

function render() {
  select();
  const { job, trace, isGone } = selection;
  const isHeard = feed.state === "connected" || feed.state === "report";
  const ofMany = job && Math.max(job.ranks, job.traces.length) > 1 ? job : undefined;
  const judged = ofMany ?? trace;
  const label = !isHeard
    ? feed.state
    : judged
      ? stateName(judged, feed.now)
      : isGone
        ? "not found"
        : "waiting";
  document.body.dataset.state = isHeard && judged ? severityOf(judged, feed.now) : label;
  document.body.dataset.final = String(allAreOver(feed) || (isHeard && isGone));
  document.title = [label, trace && programName(trace), "fxtail"].filter(Boolean).join(" · ");
  patch(byId("connection"), feed.state);
  patch(byId("identity"), trace && identity(trace));
  fill("outage", outage(feed, selection));
  fill("hidden-jobs", hiddenJobs(feed));
  fill("unreadable", unreadable(feed));
  sweep.show(feed.sweep);
  fill("waiting", isHeard && !job && (isGone ? notFound() : waiting(feed.hints)));
  byId("shown").hidden = !job;
  offer(
    "jobs",
    feed.jobs.some((other) => keyOf(other) !== keyOf(job)),
  );
  patch(byId("jobs"), jobList(feed, job, byId("jobs").matches(":hover")));
  if (!job) return;
  for (const id of ["job", "ranks"]) offer(id, ofMany !== undefined);
  if (ofMany) {
    patch(byId("job"), jobStatus(ofMany, feed));
    ranks.show(ofMany, selection.id, feed.now);
  }
  patch(byId("setup"), jobSetup(job));
  fill("prediction", job.prediction ? predictionCard(job.prediction) : false);
  byId("one-run").ariaBusy = String(!trace);
  if (trace) renderRun(trace, ofMany);
  holdStill(viewer.isPaused);
}

/**
 * @param {Trace} trace
 * @param {Selection["job"]} job Its job, if that has several ranks.
 */
function renderRun(trace, job) {
  byId("status").dataset.state =
    feed.state === "disconnected" && !isOver(trace) ? feed.state : severityOf(trace, feed.now);
  patch(byId("status"), runStatus(trace, feed, job));
  patch(byId("names"), legend(viewer.timeline.legend.names, viewer.stressed, showsAllNames));
  const cards = [
    ...(trace.account?.kinds.length ? [accountCard(trace.account)] : []),
    ...(trace.graph?.work_seconds ? speed(trace.graph, viewer.showsChain) : []),
  ];
  fill("speed", cards.length > 0 && cards);
  patch(byId("tasks"), taskTable(trace, sort, viewer.stressed, viewer.timeline.legend.names));
  showControls(viewer, trace, feed);
}

/** What the viewer does may change the layout, also of a paused view. */
function renderAfresh() {
  holdStill(false);
  render();
}

/**
 * @param {number} time
 * @param {number} previous
 */
function frame(time, previous) {
  requestAnimationFrame((next) => frame(next, time));
  if (selection.trace) viewer.frame(selection.trace, (time - previous) / 1000);
}

followTheme(() => {
  viewer.redraw();
  charts.redraw();
});
listenForGestures(steer);
listenToControls(steer, () => selection.trace);
onButton(byId("tasks"), "sort", (title) => (sort = title));
onButton(byId("names"), "more", () => (showsAllNames = !showsAllNames));
byId("run").addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.closest("button:not(#pause)")) renderAfresh();
});
byId("run").addEventListener("toggle", renderAfresh, { capture: true });
new ResizeObserver(() => viewer.measure()).observe(byId("lanes"));
addEventListener("resize", renderAfresh);
addEventListener("hashchange", render);
document.addEventListener("visibilitychange", render);
setInterval(render, TEXT_MILLISECONDS);
frame(0, 0);
