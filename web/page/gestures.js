// Steering the timeline by mouse and by touch.

import { byId } from "./dom.js";
import { clamp } from "./format.js";
import { gutter } from "./scale.js";

/** @import { Viewer } from "./viewer.js" */
/** @typedef {(change: (viewer: Viewer) => void) => void} Steer Applies a change, and shows it. */

/** A pointer that moves fewer pixels than this taps, and does not drag. */
const TAP_DISTANCE = 5;

const [lanes, minimap] = [byId("lanes"), byId("minimap")];

/** @param {Steer} steer */
export function listenForGestures(steer) {
  lanes.addEventListener("dblclick", (event) =>
    steer(({ viewport }) => viewport.zoom(event.shiftKey ? 3 : 1 / 3, partAt(event.clientX))),
  );
  // A plain wheel scrolls the page, until a click has given the timeline the focus.
  const onWheel = (/** @type {WheelEvent} */ event) => {
    const sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (!sideways && !event.ctrlKey && !event.metaKey && document.activeElement !== lanes) return;
    event.preventDefault();
    const factor = Math.exp(clamp(event.deltaY, -30, 30) / 100);
    steer(({ viewport, width }) =>
      sideways ? viewport.pan(event.deltaX / width) : viewport.zoom(factor, partAt(event.clientX)),
    );
  };
  lanes.addEventListener("wheel", onWheel, { passive: false });
  listenToLanes(steer);
  document.addEventListener("pointerup", ({ target }) => {
    if (target instanceof Element && !target.closest("#timeline, figure, button, a"))
      steer((viewer) => viewer.unpin());
  });
  const onMinimap = (/** @type {PointerEvent} */ event) => {
    if (event.type === "pointerdown" && event.button === 0)
      minimap.setPointerCapture(event.pointerId);
    if (!minimap.hasPointerCapture(event.pointerId)) return;
    steer(({ viewport }) =>
      viewport.show(partAt(event.clientX) * viewport.until - viewport.span / 2, viewport.span),
    );
  };
  minimap.addEventListener("pointerdown", onMinimap);
  minimap.addEventListener("pointermove", onMinimap);
}

/**
 * One pointer that is down drags, two pinch, and a finger that does neither pins the cursor.
 * @param {Steer} steer
 */
function listenToLanes(steer) {
  /** Where each pointer that is down was last. @type {Map<number, number>} */
  const down = new Map();
  let hasMoved = false;
  const hover = (/** @type {{ x: number, y: number } | undefined} */ mouse) =>
    steer(({ inspector }) => (inspector.mouse = mouse));
  lanes.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    lanes.setPointerCapture(event.pointerId);
    hasMoved = down.size > 0;
    down.set(event.pointerId, event.clientX);
  });
  lanes.addEventListener("pointermove", ({ pointerId, pointerType, clientX: x, clientY: y }) => {
    const before = down.get(pointerId);
    if (before === undefined) return pointerType === "touch" ? undefined : hover({ x, y });
    hasMoved ||= Math.abs(x - before) >= TAP_DISTANCE;
    if (!hasMoved) return;
    const other = [...down].find(([id]) => id !== pointerId)?.[1];
    down.set(pointerId, x);
    steer(({ viewport, inspector, width }) => {
      inspector.mouse = undefined;
      if (other === undefined) return viewport.pan((before - x) / width);
      const [was, is] = [before, x].map((at) => Math.max(Math.abs(at - other), 4 * TAP_DISTANCE));
      viewport.zoom(was / is, partAt(other));
    });
  });
  lanes.addEventListener("pointerup", ({ pointerId, pointerType, clientX, clientY }) => {
    if (!down.delete(pointerId) || hasMoved) return;
    const { left, top } = lanes.getBoundingClientRect();
    const pins = pointerType !== "mouse" && clientX - left >= gutter();
    steer((viewer) =>
      pins ? viewer.pin(viewer.scale.time(clientX - left), clientY - top) : viewer.unpin(),
    );
  });
  lanes.addEventListener("pointercancel", ({ pointerId }) => down.delete(pointerId));
  lanes.addEventListener("pointerleave", () => hover(undefined));
}

/**
 * How far along the lanes a place in the window is, from 0 to 1.
 * @param {number} x
 */
function partAt(x) {
  const { left, width } = lanes.getBoundingClientRect();
  return clamp((x - left - gutter()) / (width - gutter()), 0, 1);
}
