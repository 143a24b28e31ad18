// Builds and updates elements. Text only ever becomes a text node, so markup in a name stays text.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @param {string} tag A tag name, then any classes: "p.note".
 * @param {Record<string, string>} attributes
 * @param {(Child | Child[])[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  if (classes.length > 0) element.className = classes.join(" ");
  for (const [key, value] of Object.entries(attributes)) setAttribute(element, key, value);
  element.append(...nodes(children));
  return element;
}

/**
 * Makes the parent's children like these, but keeps the nodes that it has, and with them the
 * focus, the selection and a click that is under way. An element with a `data-key` is kept for the
 * same key, wherever that has moved.
 * @param {Node} parent
 * @param {(Child | Child[])[]} children
 */
export function patch(parent, ...children) {
  const old = [...parent.childNodes];
  const keyed = new Map(old.map((node) => [keyOf(node), node]));
  const plain = old.filter((node) => keyOf(node) === undefined);
  const wanted = nodes(children).map((node) => {
    const key = keyOf(node);
    const kept = key === undefined ? plain.shift() : keyed.get(key);
    keyed.delete(key);
    return kept?.nodeName === node.nodeName ? update(kept, node) : node;
  });
  const staying = new Set(wanted);
  for (const node of old) if (!staying.has(node)) node.remove();
  wanted.forEach((node, index) => {
    // Moving a node would take the focus from it, so those before it make way.
    const hasFocus = node.parentNode === parent && node.contains(document.activeElement);
    while (hasFocus && parent.childNodes[index] !== node) parent.childNodes[index].remove();
    const there = parent.childNodes[index] ?? null;
    if (there !== node) parent.insertBefore(node, there);
  });
}

/**
 * Patches an element, or hides it if there is nothing to show.
 * @param {string} id
 * @param {Child[] | false | undefined} children
 */
export function fill(id, children) {
  byId(id).hidden = !children;
  patch(byId(id), children);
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

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** @param {string} colour */
export function swatch(colour) {
  return h("i.swatch", { style: `background: ${colour}` });
}

/** @param {number} share */
export function meter(share) {
  return h("span.meter", {}, h("i", { style: `width: ${(100 * share).toFixed(1)}%` }));
}

/**
 * A label and its value on one line.
 * @param {string} label
 * @param {string} value
 */
export function pair(label, value) {
  return h("p.pair", {}, h("span", {}, label), value);
}

/**
 * fxtail's sentences quote commands in backticks.
 * @param {string} sentence
 */
export function withCode(sentence) {
  return sentence.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

/** @param {HTMLElement} canvas */
export function contextOf(canvas) {
  const context = canvas instanceof HTMLCanvasElement && canvas.getContext("2d");
  if (!context) throw new Error("this browser cannot draw on a canvas");
  return context;
}

/**
 * Clears a canvas and sizes it in CSS pixels, sharp on any screen.
 * @param {CanvasRenderingContext2D} context
 * @param {number} width
 * @param {number} height
 */
export function resetCanvas(context, width, height) {
  const { canvas } = context;
  const [wide, high] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== wide || canvas.height !== high) {
    Object.assign(canvas, { width: wide, height: high });
    canvas.style.height = `${height}px`;
  }
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
}

/** @param {Node} node */
function keyOf(node) {
  return node instanceof HTMLElement ? node.dataset.key : undefined;
}

/**
 * @param {Node} old
 * @param {Node} node
 */
function update(old, node) {
  if (old instanceof HTMLElement && node instanceof HTMLElement) {
    // Whether a disclosure is open is the viewer's choice.
    for (const { name } of [...old.attributes]) {
      if (name !== "open" && !node.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of node.attributes) {
      if (old.getAttribute(name) !== value) setAttribute(old, name, value);
    }
    patch(old, [...node.childNodes]);
  } else if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
  return old;
}

/** @param {(Child | Child[])[]} children */
function nodes(children) {
  return children
    .flat()
    .flatMap((child) => (child ? [typeof child === "string" ? new Text(child) : child] : []));
}

/**
 * @param {HTMLElement} element
 * @param {string} name
 * @param {string} value
 */
function setAttribute(element, name, value) {
  // The content security policy forbids the attribute, but not the property.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}
