// The details of a place on the timeline: under the mouse, or under a cursor that a tap or a key has
// pinned there. The page has only pixels, so it asks its feed for the task.

import { colourOf } from "./colours.js";
import { byId, h, pair, swatch } from "./dom.js";
import { count, duration, instant, percent, scaled } from "./format.js";
import { visible } from "./names.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @import { Feed } from "./connection.js" */
/** @import { Child } from "./dom.js" */
/** @import { Found, Inspection } from "./messages.js" */
/** @import { Scale } from "./scale.js" */
/** @import { Timeline } from "./timeline.js" */

const ASK_EVERY_MILLISECONDS = 60;

export class Inspector {
  /** The mouse, in the window. @type {{ x: number, y: number } | undefined} */
  mouse;
  /** The cursor, at a height on the canvas. @type {{ time: number, y: number } | undefined} */
  pinned;
  #asked = { request: 0, at: 0, question: "", label: "" };
  /** The latest answer about the lane; `null` if nothing is there. @type {Found | null | undefined} */
  #found;
  /** What the tooltip shows, and where. @type {unknown[]} */
  #told = [];

  /**
   * Call this at each frame, since the timeline moves under a pointer that rests.
   * @param {Timeline} timeline
   * @param {Scale} scale
   * @param {Feed} feed
   * @param {boolean} isOver The run is, so a task that has not ended never will.
   */
  follow(timeline, scale, feed, isOver) {
    const box = (this.mouse || this.pinned) && byId("lanes").getBoundingClientRect();
    const place = box && this.#place(box, scale);
    const row = place && place.x >= scale.left && place.x <= scale.right && timeline.rowAt(place.y);
    if (!box || !place || !row) return this.forget();
    const [from, to] = [place.x - 0.5, place.x + 0.5].map((edge) => scale.time(edge));
    const tell = (/** @type {() => Child[]} */ details, /** @type {unknown} */ about) => {
      const [x, y] = [box.left + place.x, box.top + place.y];
      const news = [about, x, y, row.label, isOver];
      if (news.some((part, at) => part !== this.#told[at])) showTooltip(this, details(), x, y);
      this.#told = news;
    };
    if ("describe" in row) return tell(() => row.describe(scale, place.x), from);
    this.#ask(feed, row.label, { lane: row.lane, start_seconds: from, end_seconds: to });
    const found = this.#found;
    if (found) tell(() => details(found, row.label, isOver), found);
    else if (found === null || feed.state === "disconnected") {
      const words = found === null ? timeline.whyEmpty(from) : "not loaded";
      tell(() => [h("b", {}, `${row.label}: ${words}`)], words);
    }
  }

  /** What is told of such a task goes out of date. */
  get showsRunning() {
    return this.#found?.running === true;
  }

  /** @param {Inspection} inspection */
  absorb({ request, found }) {
    if (request === this.#asked.request) this.#found = found;
  }

  /** Hides the details, and asks anew for the next ones. */
  forget() {
    hideTooltip(this);
    this.#asked = { ...this.#asked, question: "", label: "" };
    this.#told = [];
  }

  /** Asks again, because the timeline has news of the same place. */
  refresh() {
    this.#asked.question = "";
  }

  /**
   * @param {DOMRect} box
   * @param {Scale} scale
   */
  #place(box, scale) {
    if (this.mouse) return { x: this.mouse.x - box.left, y: this.mouse.y - box.top };
    const isInWindow =
      this.pinned && box.top + this.pinned.y > 0 && box.top + this.pinned.y < innerHeight;
    return isInWindow && this.pinned
      ? { x: scale.x(this.pinned.time), y: this.pinned.y }
      : undefined;
  }

  /**
   * @param {Feed} feed
   * @param {string} label
   * @param {Omit<import("./messages.js").InspectRequest, "request">} place
   */
  #ask(feed, label, place) {
    const [question, at] = [JSON.stringify(place), performance.now()];
    // An answer that is a little late will do, unless it is about another lane.
    const isOtherLane = label !== this.#asked.label;
    const isDue =
      question !== this.#asked.question && at - this.#asked.at >= ASK_EVERY_MILLISECONDS;
    if (!isOtherLane && !isDue) return;
    if (isOtherLane || feed.state === "disconnected") this.#found = undefined;
    this.#asked = { request: this.#asked.request + Number(isOtherLane), at, question, label };
    feed.send({ type: "inspect", request: this.#asked.request, ...place });
  }
}

/**
 * @param {Found} found
 * @param {string} label
 * @param {boolean} isOver
 */
function details({ name, bytes, job, running, cut, ...found }, label, isOver) {
  const length = found.end_seconds - found.start_seconds;
  const several = found.count > 1;
  const title =
    name === null
      ? [several ? `${count(found.count)} transfers` : "Transfer"]
      : [swatch(colourOf(name)), several && `${count(found.count)} tasks, such as `, visible(name)];
  const unended = isOver ? "Cut short after" : "Running for";
  const measure = running ? unended : several ? "Within" : cut ? "Traced for" : "Duration";
  return [
    h("b", {}, title),
    pair(name === null ? "Link" : "Worker", label),
    job !== null && pair("Job id", String(job)),
    pair("Start", instant(found.start_seconds, Math.min(length / 10, 1e-3))),
    pair(measure, duration(length)),
    several && pair("Busy", percent(length > 0 ? found.busy_seconds / length : null)),
    bytes !== null && pair("Size", scaled(bytes, "B")),
    bytes !== null && length > 0 && pair("Bandwidth", scaled(bytes / length, "B/s")),
  ];
}
