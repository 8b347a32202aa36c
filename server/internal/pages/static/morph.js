// @ts-check
// Changes a page into a fresh copy of it. It touches only what differs, so that focus, typed text and opened sections stay.
//
// The children of an element with data-pile keep their order and are never removed: new ones go at its end,
// and one that the fresh copy lacks gets the event "missing". An element with data-keep is left as it is.

/** @type {(a: Node, b: Node) => boolean} */
const alike = (a, b) => a.nodeName === b.nodeName && idOf(a) === idOf(b);

/** @type {(node: Node) => string} */
const idOf = (node) => (node instanceof Element ? node.id : "");

/**
 * @param {Node} old
 * @param {Node} fresh
 */
export function morph(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("[data-keep], textarea, select, input:not([type=hidden])") || heldBack(old, fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (old.hasAttribute("data-pile")) morphPile(old, fresh);
  else morphChildren(old, fresh);
}

/** @type {(old: Element, fresh: Element) => void} */
function morphChildren(old, fresh) {
  const left = [...old.childNodes];
  for (const next of [...fresh.childNodes]) {
    const found = (idOf(next) ? left : left.slice(0, 1)).findIndex((node) => alike(node, next));
    if (found < 0) {
      old.insertBefore(next, left[0] ?? null);
      continue;
    }
    for (const passed of left.splice(0, found)) passed.remove();
    morph(/** @type {ChildNode} */ (left.shift()), next);
  }
  for (const rest of left) rest.remove();
}

/** @type {(old: Element, fresh: Element) => void} */
function morphPile(old, fresh) {
  const arrivals = new Map([...fresh.children].map((child) => [child.id, child]));
  for (const child of [...old.children]) {
    const next = arrivals.get(child.id);
    arrivals.delete(child.id);
    if (next) morph(child, next);
    else child.dispatchEvent(new Event("missing", { bubbles: true }));
  }
  old.append(...arrivals.values());
}

/** How far from its end, in pixels, output still counts as being at it. */
const slack = 4;

/**
 * Holds back new output while the reader has scrolled up in it, until they return to its end.
 * @type {(old: Element, fresh: Element) => boolean}
 */
function heldBack(old, fresh) {
  if (!(old instanceof HTMLElement && old.matches(".output"))) return false;
  old.onscroll = null;
  if (old.scrollTop >= -slack) return false; // a reversed column counts from its end
  old.classList.toggle("held", old.textContent !== fresh.textContent);
  old.onscroll = () => morph(old, fresh);
  return true;
}
