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
  const stale = /** @type {HTMLElement} */ (document.getElementById("stale"));
  const address = main.dataset.address ?? location.href;
  if (document.getElementById("deferred")) { // a long job's page came without its calls
    await refresh(main, address).catch(() => false);
    document.getElementById(location.hash.slice(1))?.scrollIntoView();
  }
  for (let took = 0; Number(main.dataset.live) > 0; ) {
    const rest = Math.max(Number(main.dataset.live) * 1000, Math.min(took * restFactor, longestRest));
    await new Promise((wake) => setTimeout(wake, rest));
    if (document.hidden || leaving()) continue;
    const began = performance.now();
    const current = await refresh(main, address).catch(() => false);
    armMoved(() => (stale.hidden = current));
    took = performance.now() - began;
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
