// The details of what lies under the pointer. The page has only pixels, so it asks the daemon.

import { colourOf } from "./colours.js";
import { byId, h, patch, swatch } from "./dom.js";
import { count, duration, instant, percent, scaled } from "./format.js";
import { visible } from "./names.js";
import { GUTTER } from "./timeline.js";

/** @import { Found, Inspection } from "./messages.js" */
/** @import { Timeline } from "./timeline.js" */
/** @import { Viewport } from "./viewport.js" */

const ASK_EVERY_MILLISECONDS = 60;
const OFFSET = 14;

export class Tooltip {
  #element = byId("tooltip");
  /** @type {PointerEvent | undefined} */
  #pointer;
  #asked = { request: 0, at: 0, question: "", label: "" };

  constructor() {
    const lanes = byId("lanes");
    lanes.addEventListener(
      "pointermove",
      (event) => (this.#pointer = event.buttons ? undefined : event),
    );
    lanes.addEventListener("pointerleave", () => (this.#pointer = undefined));
  }

  /**
   * Call this at each frame, since the timeline moves under a pointer that rests.
   * @param {Timeline} timeline
   * @param {Viewport} viewport
   * @param {number} width
   * @param {(request: object) => void} send
   */
  follow(timeline, { start, span }, width, send) {
    const box = this.#pointer && byId("lanes").getBoundingClientRect();
    const x = box && this.#pointer ? this.#pointer.clientX - box.left - GUTTER : -1;
    const row = box && this.#pointer && timeline.laneAt(this.#pointer.clientY - box.top);
    if (!row || x < 0) {
      this.#element.hidden = true;
      this.#asked.question = "";
      return;
    }
    const [from, to] = [x, x + 1].map((edge) => start + (edge / width) * span);
    const place = { lane: row.lane, start_seconds: from, end_seconds: to };
    const [question, at] = [JSON.stringify(place), performance.now()];
    if (question === this.#asked.question || at - this.#asked.at < ASK_EVERY_MILLISECONDS) return;
    // An answer that is a little late will do, unless it is about another lane.
    const request = this.#asked.request + Number(row.label !== this.#asked.label);
    this.#asked = { request, at, question, label: row.label };
    send({ type: "inspect", request, ...place });
  }

  /** @param {Inspection} inspection */
  show({ request, found }) {
    const [element, pointer, { label }] = [this.#element, this.#pointer, this.#asked];
    if (!pointer || request !== this.#asked.request) return;
    patch(element, found ? details(found, label) : h("b", {}, `${label}: nothing recorded`));
    element.hidden = false;
    const beside = (
      /** @type {number} */ at,
      /** @type {number} */ size,
      /** @type {number} */ room,
    ) => Math.max(at + size + 2 * OFFSET > room ? at - size - OFFSET : at + OFFSET, 0);
    element.style.left = `${beside(pointer.clientX, element.offsetWidth, innerWidth)}px`;
    element.style.top = `${beside(pointer.clientY, element.offsetHeight, innerHeight)}px`;
  }
}

/**
 * @param {Found} found
 * @param {string} label
 */
function details({ name, bytes, job, running, ...found }, label) {
  const length = found.end_seconds - found.start_seconds;
  const several = found.count > 1;
  const row = (/** @type {string} */ title, /** @type {string} */ value) =>
    h("p", {}, h("span", {}, title), value);
  const title =
    name === null
      ? [several ? `${count(found.count)} transfers` : "Transfer"]
      : [swatch(colourOf(name)), several && `${count(found.count)} tasks, such as `, visible(name)];
  return [
    h("b", {}, title),
    row(name === null ? "Link" : "Worker", label),
    job !== null && row("Job id", String(job)),
    row("Start", instant(found.start_seconds, Math.min(length / 10, 1e-3))),
    row(running ? "Running for" : several ? "Within" : "Duration", duration(length)),
    several && row("Busy", percent(length > 0 ? found.busy_seconds / length : null)),
    bytes !== null && row("Size", scaled(bytes, "B")),
    bytes !== null && length > 0 && row("Bandwidth", scaled(bytes / length, "B/s")),
  ];
}
