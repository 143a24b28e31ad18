// Pausing, zooming and panning, by buttons, pointer and keys.

import { byId } from "./dom.js";
import { GUTTER } from "./timeline.js";

/** @import { Viewport } from "./viewport.js" */

/** @type {Record<string, (viewport: Viewport) => void>} */
const KEYS = {
  " ": (viewport) => viewport.togglePause(),
  ArrowLeft: (viewport) => viewport.pan(-0.2),
  ArrowRight: (viewport) => viewport.pan(0.2),
  "+": (viewport) => viewport.zoom(0.5, 0.5),
  "=": (viewport) => viewport.zoom(0.5, 0.5),
  "-": (viewport) => viewport.zoom(2, 0.5),
  0: (viewport) => viewport.choose("whole"),
};

/** @param {(change: (viewport: Viewport) => void) => void} steer Applies a change. */
export function listenForGestures(steer) {
  const [lanes, minimap] = [byId("lanes"), byId("minimap")];
  const width = () => lanes.clientWidth - GUTTER;
  const part = (/** @type {MouseEvent} */ event) => Math.max(event.offsetX - GUTTER, 0) / width();

  byId("pause").addEventListener("click", () => steer(KEYS[" "]));
  onButton(byId("spans"), "span", (span) =>
    steer((viewport) => viewport.choose(span === "whole" ? span : Number(span))),
  );
  document.addEventListener("keydown", (event) => {
    // Space presses a button that has the focus.
    const isOurs = event.key !== " " || !(event.target instanceof HTMLButtonElement);
    if (
      !isOurs ||
      !Object.hasOwn(KEYS, event.key) ||
      event.ctrlKey ||
      event.metaKey ||
      event.altKey
    )
      return;
    event.preventDefault();
    steer(KEYS[event.key]);
  });
  // After a click with a pointer, Space should pause and not press that button again.
  document.addEventListener("click", ({ detail }) => {
    if (detail > 0 && document.activeElement instanceof HTMLButtonElement)
      document.activeElement.blur();
  });
  lanes.addEventListener("dblclick", (event) =>
    steer((viewport) => viewport.zoom(event.shiftKey ? 3 : 1 / 3, part(event))),
  );
  // A plain wheel scrolls the page, until a click has given the timeline the focus.
  const onWheel = (/** @type {WheelEvent} */ event) => {
    const sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (!sideways && !event.ctrlKey && !event.metaKey && document.activeElement !== lanes) return;
    event.preventDefault();
    const factor = Math.exp(Math.max(Math.min(event.deltaY, 30), -30) / 100);
    steer((viewport) =>
      sideways ? viewport.pan(event.deltaX / width()) : viewport.zoom(factor, part(event)),
    );
  };
  lanes.addEventListener("wheel", onWheel, { passive: false });
  onDrag(lanes, (_, moved) => {
    if (moved !== 0) steer((viewport) => viewport.pan(-moved / width()));
  });
  onDrag(minimap, (event) =>
    steer((viewport) =>
      viewport.show(part(event) * viewport.until - viewport.span / 2, viewport.span),
    ),
  );
}

/**
 * Handles clicks on those buttons within a parent that have a certain `data-` attribute.
 * @param {HTMLElement} parent
 * @param {string} key
 * @param {(value: string) => void} handle
 */
export function onButton(parent, key, handle) {
  parent.addEventListener("click", ({ target }) => {
    const value = target instanceof Element ? target.closest("button")?.dataset[key] : undefined;
    if (value !== undefined) handle(value);
  });
}

/**
 * @param {HTMLElement} element
 * @param {(event: PointerEvent, moved: number) => void} handle
 */
function onDrag(element, handle) {
  let x = 0;
  element.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    element.setPointerCapture(event.pointerId);
    x = event.clientX;
    handle(event, 0);
  });
  element.addEventListener("pointermove", (event) => {
    if (!event.isPrimary) return;
    if (element.hasPointerCapture(event.pointerId)) handle(event, event.clientX - x);
    x = event.clientX;
  });
}
