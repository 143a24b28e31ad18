// One run's timeline and charts, from the moment that the page shows it until it shows another.
//
// `ask` tells the feed which range is wanted, `absorb` takes its answers, and `frame` draws them.

import { planCharts } from "./curves.js";
import { byId } from "./dom.js";
import { clamp } from "./format.js";
import { Inspector } from "./inspector.js";
import { drawMinimap } from "./minimap.js";
import { Scale, gutter } from "./scale.js";
import { isOver } from "./states.js";
import { Timeline } from "./timeline.js";
import { Viewport } from "./viewport.js";

/** @import { Charts } from "./charts.js" */
/** @import { Feed } from "./connection.js" */
/** @import { Trace, View } from "./messages.js" */
/** @import { Stretch } from "./timeline.js" */

/** A task that is revealed takes this part of the width. */
const REVEALED_PART = 0.2;

/** Requests are numbered across all runs, so that a late answer is never taken for another's. */
let requests = 0;

export class Viewer {
  viewport = new Viewport();
  timeline = new Timeline();
  inspector = new Inspector();
  /** The task name that stands out. @type {string | undefined} */
  stressed;
  showsChain = false;
  /** Of the lanes, without their labels. */
  width = 0;
  /** @type {View["detail"] | undefined} */
  detail;
  /** One task that stands out. @type {Stretch | undefined} */
  #revealed;
  /** The range in which it does. */
  #revealedIn = "";
  /** @type {View["whole_run"]} */
  #wholeRun;
  /** @type {NonNullable<View["longest"]>} */
  #longest = [];
  /** Drawing waits for the next frame, so a slow browser skips work. @type {View["charts"]} */
  #newCharts;
  /** Only one request is under way, so a slow link builds no queue. */
  #asked = { request: 0, question: "", answered: true, hasWidth: false };
  /** What the canvases show; they are drawn again when it changes. */
  #drawn = "";
  #feed;
  #charts;

  /**
   * @param {string | undefined} id The run's.
   * @param {Feed} feed
   * @param {Charts} charts
   */
  constructor(id, feed, charts) {
    this.id = id;
    this.#feed = feed;
    this.#charts = charts;
    charts.show([], [0, 1]);
    this.measure();
  }

  get isPaused() {
    return this.viewport.pausedAt !== null;
  }

  get isUntouched() {
    return this.viewport.choice === "automatic" && !this.isPaused;
  }

  get scale() {
    return new Scale(this.viewport, this.width);
  }

  /** Lanes that are hidden keep the width that they had. */
  measure() {
    const width = byId("lanes").clientWidth - gutter();
    if (width > 0) this.width = width;
  }

  /** A hidden page asks for nothing. A run whose figures have not come yet gets them first by this. */
  ask() {
    const view = {
      trace: (!document.hidden && this.id) || null,
      end_seconds: this.viewport.pausedAt,
      span_seconds: this.viewport.askedSpan,
      columns: this.width,
      stressed_name: this.timeline.stressedNumber ?? null,
      chain: this.showsChain,
    };
    const question = JSON.stringify(view.trace ? view : {});
    if (question === this.#asked.question || (view.trace && !this.#asked.answered)) return;
    this.#asked = {
      request: ++requests,
      question,
      answered: !view.trace,
      hasWidth: this.width > 0,
    };
    this.#feed.send({ type: "view", request: requests, ...view });
  }

  /** A new connection knows of no request. */
  reconnect() {
    this.#asked = { ...this.#asked, question: "", answered: true };
  }

  /**
   * @param {View} view
   * @param {Trace | undefined} trace
   */
  absorb(view, trace) {
    if (view.request !== this.#asked.request) return;
    if (!trace) return this.reconnect();
    const isFirstAnswer = !this.#asked.answered;
    this.#asked.answered = true;
    if (!this.#asked.hasWidth) return this.ask();
    if (view.detail.state !== this.detail?.state || this.inspector.showsRunning)
      this.inspector.refresh();
    this.viewport.until = view.until_seconds;
    this.detail = view.detail;
    this.timeline.absorb(view, trace, !this.isPaused || (isFirstAnswer && !this.inspector.mouse));
    this.#wholeRun = view.whole_run ?? this.#wholeRun;
    this.#longest = view.longest ?? this.#longest;
    this.#newCharts = view.charts ?? this.#newCharts;
    this.redraw();
    this.ask();
  }

  redraw() {
    this.#drawn = "";
  }

  /**
   * @param {Trace} trace
   * @param {number} seconds The time since the previous frame.
   */
  frame(trace, seconds) {
    if (this.width <= 0) return;
    const { viewport, timeline, inspector } = this;
    viewport.glide(seconds);
    inspector.follow(timeline, this.scale, this.#feed, isOver(trace));
    if (this.#newCharts)
      this.#charts.show(
        planCharts(this.#newCharts, timeline.marks, trace, viewport.target),
        viewport.target,
      );
    this.#newCharts = undefined;
    const picture = [viewport.end, viewport.span, this.width, devicePixelRatio].join();
    if (picture === this.#drawn) return;
    this.#drawn = picture;
    const [start, end] = viewport.target;
    if (viewport.target.join() !== this.#revealedIn) this.#revealed = undefined;
    const time = inspector.pinned?.time;
    this.#charts.pin(time !== undefined && time >= start && time <= end ? time : undefined);
    timeline.draw(this.scale, viewport.until, this.#lit(), inspector.pinned);
    drawMinimap(this.#wholeRun, viewport, this.width);
  }

  /** @param {string} name */
  toggleStress(name) {
    this.stressed = name === this.stressed ? undefined : name;
    this.timeline.stress(this.stressed);
    this.unpin();
  }

  toggleChain() {
    this.showsChain = !this.showsChain;
    if (this.showsChain) this.viewport.choose("whole");
    this.unpin();
  }

  /**
   * Pauses, and puts the cursor on a place.
   * @param {number} time
   * @param {number} y
   */
  pin(time, y) {
    this.viewport.pause();
    this.inspector.mouse = this.#revealed = undefined;
    this.inspector.pinned = { time, y };
  }

  unpin() {
    this.inspector.pinned = this.#revealed = undefined;
  }

  /**
   * Moves the cursor, or puts it on the first row.
   * @param {number} rows Positive is down.
   * @param {number} tasks Positive is later. Past the last one in view, the view moves on.
   */
  moveCursor(rows, tasks) {
    const { start, end, until } = this.viewport;
    const middles = this.timeline.rowMiddles;
    const { pinned } = this.inspector;
    const row = pinned ? middles.findIndex((middle) => middle >= pinned.y) + rows : 0;
    const y = middles[clamp(row, 0, middles.length - 1)] ?? 0;
    const from = pinned ? clamp(pinned.time, start, end) : (start + Math.min(end, until)) / 2;
    const next = tasks === 0 ? from : this.timeline.rowAt(y)?.next(from, tasks);
    const isInView = next !== undefined && next >= start && next <= end;
    if (!isInView) this.viewport.pan(tasks / 2);
    this.pin(isInView ? next : from, y);
  }

  /**
   * Zooms in on one task, and makes it stand out.
   * @param {Stretch} task
   */
  reveal(task) {
    const [middle, span] = [(task.start + task.end) / 2, (task.end - task.start) / REVEALED_PART];
    this.viewport.show(middle - span / 2, span);
    this.pin(middle, this.timeline.middleOf(task.lane));
    this.#revealed = task;
    this.#revealedIn = this.viewport.target.join();
  }

  /**
   * @param {string} name
   * @param {string} kind
   */
  revealLongest(name, kind) {
    const { names } = this.timeline.legend;
    const task = this.#longest.find((task) => names[task.name] === name && task.kind === kind);
    if (task) this.reveal({ lane: task.lane, start: task.start_seconds, end: task.end_seconds });
  }

  /** @returns {Stretch[]} */
  #lit() {
    if (this.#revealed) return [this.#revealed];
    const lanes = new Map(this.timeline.legend.workers.map(([id], lane) => [id, lane]));
    return (this.showsChain ? this.timeline.chain : []).flatMap((step) => {
      const lane = lanes.get(step.worker);
      return lane === undefined ? [] : [{ lane, start: step.start_seconds, end: step.end_seconds }];
    });
  }
}
