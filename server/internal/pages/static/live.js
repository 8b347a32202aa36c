// @ts-check
// Keeps a page current, by fetching it again for as long as the server says that it may change.
import { armMoved } from "./asks.js";
import { leaving } from "./forms.js";
import { load } from "./load.js";
import { morph } from "./morph.js";

/** A page that is slow to make rests this many times as long as it took, but no longer than longestRest milliseconds. */
const restFactor = 5;
const longestRest = 30_000;

/** @param {HTMLElement} main */
export async function keepCurrent(main) {
  const address = main.dataset.address ?? location.href;
  if (document.getElementById("deferred")) await update(main, address);
  for (let took = 0; Number(main.dataset.live) > 0; ) {
    const rest = Math.max(Number(main.dataset.live) * 1000, Math.min(took * restFactor, longestRest));
    await new Promise((wake) => setTimeout(wake, rest));
    if (document.hidden || leaving()) continue;
    const began = performance.now();
    await update(main, address);
    took = performance.now() - began;
  }
}

/**
 * Refreshes the page, or tells the reader that it could not.
 * @type {(main: HTMLElement, address: string) => Promise<void>}
 */
async function update(main, address) {
  const stale = /** @type {HTMLElement} */ (document.getElementById("stale"));
  const deferred = document.querySelector("#deferred span"); // a long job's page comes without its calls
  const current = await refresh(main, address).catch(() => false);
  armMoved(() => (stale.hidden = current));
  if (!deferred) return;
  if (!current) {
    deferred.textContent = "The calls could not be fetched. Trying again…";
  } else if (location.hash && scrollY === 0 && !leaving()) {
    location.replace(location.hash); // the call that the address names was not there when the browser looked for it
  }
}

/** @type {(main: HTMLElement, address: string) => Promise<boolean>} */
async function refresh(main, address) {
  const { ok, page } = await load(address);
  const fresh = page.getElementById("main");
  if (!ok || !fresh) return false;
  // A copy that was made before an answer must not unfold that ask again.
  for (const card of main.querySelectorAll("article.folded")) {
    const copy = page.getElementById(card.id);
    if (copy && (card.matches(".gone") || !copy.matches(".folded"))) copy.remove();
  }
  if (!leaving()) armMoved(() => morph(main, fresh));
  document.title = page.title;
  return true;
}
