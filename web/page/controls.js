// Steering the timeline by buttons and by keys.

import { byId, onButton, patch } from "./dom.js";
import { clamp } from "./format.js";
import { isOver } from "./states.js";

/** @import { Feed } from "./connection.js" */
/** @import { Steer } from "./gestures.js" */
/** @import { Trace } from "./messages.js" */
/** @import { Viewer } from "./viewer.js" */
/** @typedef {Record<string, (viewer: Viewer) => void>} Keys */

/** As src/model/graph/chain.rs keeps them. */
const MOST_CHAIN_STEPS = 512;

/** @type {Keys} */
const KEYS = {
  " ": togglePause,
  ArrowLeft: ({ viewport }) => viewport.pan(-0.2),
  ArrowRight: ({ viewport }) => viewport.pan(0.2),
  "+": (viewer) => zoom(viewer, 0.5),
  "=": (viewer) => zoom(viewer, 0.5),
  "-": (viewer) => zoom(viewer, 2),
  0: (viewer) => choose(viewer, "whole"),
  Escape: (viewer) => viewer.unpin(),
};

/** These would scroll the page, so they steer only while the timeline has the focus. @type {Keys} */
const TIMELINE_KEYS = {
  ArrowUp: (viewer) => viewer.moveCursor(-1, 0),
  ArrowDown: (viewer) => viewer.moveCursor(1, 0),
  "Shift ArrowLeft": (viewer) => viewer.moveCursor(0, -1),
  "Shift ArrowRight": (viewer) => viewer.moveCursor(0, 1),
  Home: ({ viewport }) => viewport.show(0, viewport.span),
  End: ({ viewport }) => viewport.show(viewport.until, viewport.span),
};

/**
 * @param {Steer} steer
 * @param {() => Trace | undefined} shown
 */
export function listenToControls(steer, shown) {
  const on = (
    /** @type {string} */ key,
    /** @type {(viewer: Viewer, value: string) => void} */ change,
  ) => onButton(byId("run"), key, (value) => steer((viewer) => change(viewer, value)));
  /** @type {typeof on} */
  const onShow = (key, change) =>
    on(key, (viewer, value) => {
      change(viewer, value);
      byId("lanes").scrollIntoView({ block: "nearest" });
      // The button may have left the screen. A name stays at hand, to be let go of again.
      if (key !== "name" && document.activeElement?.matches(":focus-visible"))
        byId("lanes").focus();
    });
  byId("pause").addEventListener("click", () => steer(togglePause));
  // Until it is paused the page may push the button away from the pointer, which would lose the click.
  byId("pause").addEventListener("pointerdown", ({ pointerId }) =>
    byId("pause").setPointerCapture(pointerId),
  );
  on("span", (viewer, span) => choose(viewer, span === "whole" ? span : Number(span)));
  on("zoom", (viewer, factor) => zoom(viewer, Number(factor)));
  onShow("name", (viewer, name) => viewer.toggleStress(name));
  onShow("chain", (viewer) => viewer.toggleChain());
  onShow("longest", (viewer, key) => {
    const [name, kind] = JSON.parse(key);
    viewer.revealLongest(name, kind);
  });
  onShow("outlier", (viewer, index) => {
    const task = shown()?.graph?.outliers[Number(index)]?.longest;
    const lane = viewer.timeline.legend.workers.findIndex(([, name]) => name === task?.worker);
    if (task && lane >= 0)
      viewer.reveal({ lane, start: task.start_seconds, end: task.start_seconds + task.seconds });
  });
  onShow("range", ({ viewport }, range) => {
    const [start, end] = range.split(",").map(Number);
    viewport.show(start - (end - start) / 4, 1.5 * (end - start));
  });
  document.addEventListener("keydown", (event) => {
    const change = changeFor(event);
    if (!change) return;
    event.preventDefault();
    steer(change);
  });
  // After a click with a pointer, Space should pause and not press that button again.
  document.addEventListener("click", ({ detail }) => {
    if (detail > 0 && document.activeElement instanceof HTMLButtonElement)
      document.activeElement.blur();
  });
}

/**
 * @param {Viewer} viewer
 * @param {Trace} trace
 * @param {Feed} feed
 */
export function showControls({ viewport, isPaused, detail, showsChain, timeline }, trace, feed) {
  patch(byId("pause"), isPaused ? "Follow" : "Pause");
  byId("pause").dataset.paused = String(isPaused);
  // A view that was paused while its run went on keeps the button, which leads on to the next run.
  if (!isPaused) byId("pause").hidden = feed.state === "report" || isOver(trace);
  byId("space-key").hidden = byId("pause").hidden;
  for (const button of byId("spans").querySelectorAll("button")) {
    button.ariaPressed = String(
      button.dataset.span === String(viewport.whole ? "whole" : viewport.span),
    );
  }
  const merged =
    detail?.state === "merged" &&
    `Neighbouring tasks are drawn as one here. ${detail.reason ?? ""}`;
  const unloaded =
    feed.state === "disconnected" && "Hatched parts cannot be loaded without fxtail.";
  const shortened =
    showsChain &&
    timeline.chain.length >= MOST_CHAIN_STEPS &&
    `Of this long chain, only the last ${MOST_CHAIN_STEPS / 2} steps and the longest before them stand out.`;
  patch(
    byId("detail"),
    unloaded ||
      shortened ||
      (detail?.state === "reading" ? "Reading single tasks from the trace…" : merged),
  );
}

/** @param {KeyboardEvent} event */
function changeFor({ key, target, shiftKey, ctrlKey, metaKey, altKey }) {
  // Space presses a button that has the focus.
  const taken = key === " " ? "input, button, summary" : "input";
  if (ctrlKey || metaKey || altKey || (target instanceof Element && target.matches(taken)))
    return undefined;
  const keys = target === byId("lanes") ? { ...KEYS, ...TIMELINE_KEYS } : KEYS;
  const name = [shiftKey ? `Shift ${key}` : key, key].find((name) => Object.hasOwn(keys, name));
  return name === undefined ? undefined : keys[name];
}

/** @param {Viewer} viewer */
function togglePause(viewer) {
  viewer.viewport.togglePause();
  viewer.unpin();
}

/**
 * @param {Viewer} viewer
 * @param {number | "whole"} span
 */
function choose(viewer, span) {
  viewer.viewport.choose(span);
  viewer.unpin();
}

/**
 * The cursor stays in place, or else the middle does.
 * @param {Viewer} viewer
 * @param {number} factor
 */
function zoom({ viewport, inspector: { pinned } }, factor) {
  viewport.zoom(factor, pinned ? clamp((pinned.time - viewport.start) / viewport.span, 0, 1) : 0.5);
}
