// @ts-check
// Answers asks in place, by finger or by keyboard.
import { load } from "./load.js";

/**
 * Makes a change to the page. Answer buttons that it adds or moves cannot be tapped for a moment,
 * so that a tap which was meant for one ask never lands on another.
 * @param {() => void} change
 */
export function armMoved(change) {
  const places = () => new Map([...document.querySelectorAll(".answer")].map((form) => [form, form.getBoundingClientRect().bottom]));
  const before = places();
  change();
  for (const [form, place] of places()) {
    if (Math.abs(place - (before.get(form) ?? Infinity)) < 2) continue;
    for (const button of form.querySelectorAll("button")) {
      button.animate({ pointerEvents: ["none", "none"] }, armingTime);
    }
  }
}

/** In milliseconds, as in the style sheet. */
const armingTime = 800;

/** The cards that wait for the server. @type {WeakSet<Element>} */
const busy = new WeakSet();

/**
 * Puts a card's fresh copy in its place, and keeps the top of it in view.
 * @type {(card: HTMLElement, fresh: HTMLElement) => void}
 */
function replace(card, fresh) {
  if (!card.closest("[data-whole]")) fresh.querySelector(":scope > details")?.removeAttribute("open");
  const focused = card.contains(document.activeElement);
  armMoved(() => {
    card.replaceWith(fresh);
    if (!focused) return;
    fresh.focus({ preventScroll: true });
    fresh.scrollIntoView({ block: "nearest" });
  });
}

/** @type {(card: HTMLElement, ...message: (Node | string)[]) => void} */
function refuse(card, ...message) {
  const place = /** @type {HTMLElement} */ (card.querySelector(".refusal"));
  armMoved(() => place.replaceChildren(...message));
  place.scrollIntoView({ block: "nearest" });
}

/** @type {(card: HTMLElement, form: HTMLFormElement, button: HTMLElement | null) => Promise<void>} */
async function answer(card, form, button) {
  const fields = new URLSearchParams([...new FormData(form, button)].map(([name, value]) => [name, String(value)]));
  fields.set("place", "ask");
  card.focus({ preventScroll: true });
  try {
    const { ok, page } = await load(form.action, fields);
    const fresh = page.getElementById(card.id);
    if (fresh && (ok || fresh.matches(".gone"))) replace(card, fresh);
    else refuse(card, .../** @type {Element} */ (page.querySelector(".refusal")).childNodes);
  } catch {
    const message = "The server did not answer, so your answer may not have been recorded. Send it again.";
    refuse(card, Object.assign(document.createElement("p"), { className: "alarm", textContent: message }));
  }
}

/**
 * Folds an ask that was answered elsewhere.
 * @param {HTMLElement} card
 */
async function fold(card) {
  const { page } = await load(card.dataset.address ?? "");
  const fresh = page.getElementById(card.id);
  if (!fresh?.matches(".gone")) return;
  const note = card.querySelector("textarea")?.value;
  if (note) fresh.querySelector(".refusal")?.append(`Your note was not sent: ${note}`);
  replace(card, fresh);
}

/** @type {(card: HTMLElement, work: () => Promise<void>) => void} */
function occupy(card, work) {
  if (busy.has(card)) return;
  busy.add(card);
  work().finally(() => busy.delete(card));
}

/** @param {KeyboardEvent} event */
function press(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  const card = /** @type {HTMLElement | null} */ (target.closest("article.ask"));
  if (event.key === "Escape") card?.focus();
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input, textarea, select")) return;

  if (event.key === "j" || event.key === "k") {
    const cards = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("article.ask")]);
    if (event.key === "k") cards.reverse();
    const next = cards.slice(card ? cards.indexOf(card) + 1 : 0).find((other) => !other.matches(".folded"));
    next?.focus({ preventScroll: true });
    next?.scrollIntoView({ block: "start" });
    return;
  }
  const selector = { a: "button[value=approve]", d: "button[value=deny]", n: "textarea" }[event.key];
  const control = selector && !event.repeat && !card?.matches(".folded") && card?.querySelector(selector);
  if (!(control instanceof HTMLElement)) return;
  event.preventDefault();
  if (event.key === "n") control.focus();
  else control.click();
}

export function watchAsks() {
  const asks = document.getElementById("asks");
  if (!asks) return;
  document.addEventListener("keydown", press);
  asks.addEventListener("submit", (event) => {
    event.preventDefault();
    const form = /** @type {HTMLFormElement} */ (event.target);
    const card = /** @type {HTMLElement} */ (form.closest("article"));
    occupy(card, () => answer(card, form, event.submitter));
  });
  asks.addEventListener("missing", (event) => {
    const missing = /** @type {HTMLElement} */ (event.target);
    missing.querySelector(".part .count")?.replaceChildren("0 waiting");
    for (const card of [missing, ...missing.querySelectorAll("article")]) {
      if (card instanceof HTMLElement && card.matches("article:not(.gone)")) occupy(card, () => fold(card));
    }
  });
}
