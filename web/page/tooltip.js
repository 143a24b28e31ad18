// The one box of details that floats over the page.

import { byId, patch } from "./dom.js";

/** @import { Child } from "./dom.js" */

const OFFSET = 14;
const element = byId("tooltip");
/** The part of the page whose details it shows. @type {object | undefined} */
let holder;

/**
 * @param {object} owner
 * @param {Child[]} children
 * @param {number} x In the window.
 * @param {number} y
 */
export function showTooltip(owner, children, x, y) {
  holder = owner;
  patch(element, children);
  element.hidden = false;
  element.style.left = `${beside(x, element.offsetWidth, document.documentElement.clientWidth)}px`;
  element.style.top = `${beside(y, element.offsetHeight, innerHeight)}px`;
}

/** @param {object} owner */
export function hideTooltip(owner) {
  if (holder === owner) element.hidden = true;
}

/**
 * @param {number} at
 * @param {number} size
 * @param {number} room
 */
function beside(at, size, room) {
  return Math.max(at + size + 2 * OFFSET > room ? at - size - OFFSET : at + OFFSET, 0);
}
