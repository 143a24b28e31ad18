// While the timeline is paused, nothing around it may push it about. The parts above it keep their
// size and scroll within it, and a part that is absent stays so.

import { byId } from "./dom.js";

const ABOVE = ["job", "ranks", "status", "timeline-bar"].map(byId);

let isHeld = false;

/** @param {boolean} holds */
export function holdStill(holds) {
  if (holds === isHeld) return;
  isHeld = holds;
  document.documentElement.classList.toggle("still", holds);
  const heights = ABOVE.map((part) => part.getBoundingClientRect().height);
  ABOVE.forEach((part, at) => {
    part.style.height = holds ? `${heights[at]}px` : "";
    part.classList.toggle("held", holds);
  });
}

/**
 * Shows or hides a part beside or above the timeline, unless that must stand still.
 * @param {string} id
 * @param {boolean} shown
 */
export function offer(id, shown) {
  if (!isHeld) byId(id).hidden = !shown;
}
