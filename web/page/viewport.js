// The range of time that the timeline and the charts show.

import { clamp, sum } from "./format.js";
import { isOver } from "./states.js";

/** @import { Trace } from "./messages.js" */

const MIN_SPAN = 2e-6;
const AUTOMATIC_SPANS = [2, 10, 60, 600, 3600];
/** An automatic span holds at least this many tasks of the mean length in a row. */
const TASKS_IN_VIEW = 100;
/** A view of the whole run is asked for again each time the run has grown by this factor. */
const GROWTH = 1.25;
const EASING_SECONDS = 0.14;
const calm = matchMedia("(prefers-reduced-motion: reduce)");

export class Viewport {
  /** What the viewer chose. @type {number | "whole" | "automatic"} */
  choice = "automatic";
  span = 1;
  /** The right edge while paused. @type {number | null} */
  pausedAt = null;
  /** The time up to which the run has been drawn. */
  until = 0;
  /** The span holds all of the run. */
  whole = true;
  /** Two filters in a row turn the steps of `until` into an even glide. */
  #eased = [0, 0];
  #wasLive = false;
  #automaticSpan = AUTOMATIC_SPANS[0];
  /** While the span grows with the run: one that will hold it for a while. @type {number | null} */
  #room = null;

  /** The span to ask the daemon for. */
  get askedSpan() {
    return this.#room ?? this.span;
  }

  /** The range at which the glide will come to rest. @returns {[number, number]} */
  get target() {
    if (this.#room !== null) return [0, Math.max(this.until, MIN_SPAN)];
    const end = this.pausedAt ?? Math.max(this.until, this.span);
    return [end - this.span, end];
  }

  get end() {
    return this.pausedAt ?? Math.max(this.#eased[1], this.span);
  }

  get start() {
    return this.end - this.span;
  }

  /** @param {Trace} trace */
  fit(trace) {
    this.#room = null;
    if (this.pausedAt !== null) return;
    const elapsed = Math.max(trace.elapsed_seconds, MIN_SPAN);
    const wanted = Math.max(TASKS_IN_VIEW * meanTaskSeconds(trace), this.#automaticSpan);
    this.#automaticSpan = AUTOMATIC_SPANS.find((span) => span >= wanted) ?? wanted;
    this.#wasLive ||= trace.live;
    // Flushes come in bursts, which a short span would mostly miss.
    const moves = this.#wasLive && !isOver(trace);
    const automatic = moves && elapsed > this.#automaticSpan ? this.#automaticSpan : "whole";
    const choice = this.choice === "automatic" ? automatic : this.choice;
    this.whole = choice === "whole";
    if (choice !== "whole") this.span = choice;
    else if (isOver(trace)) this.span = elapsed;
    else this.#room = GROWTH ** Math.ceil(Math.log(elapsed) / Math.log(GROWTH));
  }

  /** @param {number} seconds The time since the previous frame. */
  glide(seconds) {
    const pull = calm.matches || this.#eased[0] === 0 ? 1 : 1 - Math.exp(-seconds / EASING_SECONDS);
    let target = this.until;
    this.#eased = this.#eased.map((value) => {
      const near = Math.max(value + (target - value) * pull, this.until - this.askedSpan / 4);
      return (target = this.until - near < this.span / 4000 ? this.until : near);
    });
    if (this.#room !== null) this.span = Math.max(this.#eased[1], MIN_SPAN);
  }

  /** @param {Viewport["choice"]} choice */
  choose(choice) {
    this.choice = choice;
    this.pausedAt = null;
  }

  /**
   * Shows the moment that another rank's viewport shows.
   * @param {Viewport} other
   * @param {number} offset What to add to its times.
   */
  takeOver({ choice, span, whole, pausedAt }, offset) {
    Object.assign(this, { choice, span, whole });
    this.pausedAt = pausedAt === null ? null : Math.max(pausedAt + offset, span);
  }

  pause() {
    this.pausedAt ??= this.end;
  }

  /** Follows the run again, with a span that does not rush by. */
  follow() {
    const tooShort = typeof this.choice === "number" && this.choice < AUTOMATIC_SPANS[0];
    this.choose(tooShort ? "automatic" : this.choice);
  }

  togglePause() {
    if (this.pausedAt === null) this.pause();
    else this.follow();
  }

  /**
   * Pauses on a range, moved as little as needed to lie within the run.
   * @param {number} start
   * @param {number} span
   */
  show(start, span) {
    this.choice = this.span = this.#allowed(span);
    this.whole = false;
    this.pausedAt = clamp(start + this.span, this.span, this.until);
  }

  /**
   * @param {number} factor Below 1 zooms in.
   * @param {number} anchor The part of the width at which time stays in place.
   */
  zoom(factor, anchor) {
    const span = this.#allowed(this.span * factor);
    this.show(this.start + anchor * (this.span - span), span);
  }

  /** @param {number} part Of the width; positive is later. */
  pan(part) {
    this.show(this.start + part * this.span, this.span);
  }

  /** @param {number} span */
  #allowed(span) {
    return clamp(span, MIN_SPAN, Math.max(this.until, this.span));
  }
}

/** @param {Trace} trace */
function meanTaskSeconds({ task_details: tasks }) {
  return sum(tasks.map((task) => task.seconds)) / (sum(tasks.map((task) => task.timed)) || 1);
}
