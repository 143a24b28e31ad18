// Where a job's threads were at its hang or its crash.

import { h } from "./dom.js";
import { counted } from "./format.js";
import { rankList, visible } from "./names.js";

/** @import { Ending, Frame, StackGroup } from "./messages.js" */

/** @param {Ending | null} ending */
export function faultingStack(ending) {
  const frames = ending?.frames ?? [];
  return frames.length > 0 && stack("fault", "The stack of the faulting thread", frames);
}

/** @param {StackGroup[]} groups */
export function hangStacks(groups) {
  const group = (
    /** @type {StackGroup} */ { ranks, threads, frames },
    /** @type {number} */ at,
  ) => {
    const where =
      ranks.length > 0 ? ` of rank${ranks.length > 1 ? "s" : ""} ${rankList(ranks)}` : "";
    const own = frames.find((frame) => !frame.is_runtime) ?? frames[0];
    const title = `${counted(threads, "thread")}${where}${own ? ` in ${describe(own)}` : ""}`;
    return stack(`stack-${at}`, title, frames);
  };
  return groups.length > 0 && h("div", { "data-key": "stacks" }, groups.map(group));
}

/**
 * @param {string} key
 * @param {string} title
 * @param {Frame[]} frames Innermost first.
 */
function stack(key, title, frames) {
  const line = (/** @type {Frame} */ frame) =>
    h("li", {}, h(frame.is_runtime ? "span" : "b", {}, visible(describe(frame))));
  return h(
    "details.stack",
    { "data-key": key },
    h("summary", {}, visible(title)),
    h("ol.advice", {}, frames.map(line)),
  );
}

/** @param {Frame} frame */
function describe({ function: name, file, line, module }) {
  const place = file !== null && line !== null ? `${file}:${line}` : module;
  return name === null ? place : `${name} (${place})`;
}
