// Keeps a page current: it fetches the page again and changes only what differs,
// so that focus, typed text and opened sections stay. Every page works without it.
"use strict";

const main = document.getElementById("main");
const alike = (a, b) => a.nodeName === b.nodeName && a.id === b.id;

// An ask that has gone keeps its place, so that no other slides under a finger.
function drop(node) {
  if (!node.matches?.("article.ask")) return node.remove();
  node.classList.add("gone");
  for (const control of node.querySelectorAll("button, textarea")) control.disabled = true;
}

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const left = [...old.childNodes];
  for (const next of [...fresh.childNodes]) {
    const found = next.id ? left.findIndex((node) => alike(node, next)) : left[0] && alike(left[0], next) ? 0 : -1;
    if (found >= 0) {
      left.splice(0, found).forEach(drop);
      morph(left.shift(), next);
    } else {
      old.insertBefore(next, old.id === "asks" ? null : left[0] ?? null);
    }
  }
  left.forEach(drop);
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  morph(main, page.getElementById("main"));
  document.title = page.title;
}

(async () => {
  // A page that is slow to make is fetched less often.
  for (let took = 0; main.dataset.live > 0; ) {
    await new Promise((wake) => setTimeout(wake, Math.max(main.dataset.live * 1000, Math.min(took * 5, 30000))));
    if (document.hidden) continue;
    const began = performance.now();
    document.getElementById("stale").hidden = await refresh().then(() => true, () => false);
    took = performance.now() - began;
  }
})();
