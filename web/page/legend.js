// The task names above the timeline. Choosing one makes its tasks stand out.

import { colourOf } from "./colours.js";
import { h, swatch } from "./dom.js";
import { taskName } from "./names.js";

const FIRST_NAMES = 12;

/**
 * @param {string[]} numbered By their number on the timeline, where 0 stands for all further names.
 * @param {string | undefined} stressed
 * @param {boolean} showsAll
 */
export function legend(numbered, stressed, showsAll) {
  const names = numbered.slice(1);
  const shown = names.filter((name, at) => showsAll || at < FIRST_NAMES || name === stressed);
  const entry = (/** @type {string} */ name) => {
    const attributes = {
      "data-name": name,
      "data-key": `name ${name}`,
      "aria-pressed": String(name === stressed),
    };
    return h("button", attributes, swatch(colourOf(name)), taskName(name));
  };
  const more = { "data-more": "", "data-key": "more", "aria-expanded": String(showsAll) };
  const words = showsAll ? "fewer" : `and ${names.length - shown.length} more`;
  return [
    ...shown.map(entry),
    (showsAll || shown.length < names.length) && h("button.link", more, words),
  ];
}
