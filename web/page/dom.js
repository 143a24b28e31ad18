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
 * focus, the selection and a click that is under way.
 * @param {Node} parent
 * @param {(Child | Child[])[]} children
 */
export function patch(parent, ...children) {
  const wanted = nodes(children);
  wanted.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.appendChild(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (old instanceof HTMLElement && node instanceof HTMLElement) {
      for (const { name } of [...old.attributes]) {
        if (!node.hasAttribute(name)) old.removeAttribute(name);
      }
      for (const { name, value } of node.attributes) {
        if (old.getAttribute(name) !== value) setAttribute(old, name, value);
      }
      patch(old, [...node.childNodes]);
    } else if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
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
