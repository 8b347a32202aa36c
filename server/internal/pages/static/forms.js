// @ts-check
// Sends a form once, however often its button is tapped.

/** How long a form stays sent, in milliseconds, if no page follows because the reader stopped the load. */
const patience = 10_000;

let sentAt = -Infinity;

/** Reports whether a form has been sent, and the next page is on its way. */
export const leaving = () => performance.now() - sentAt < patience;

export function guardForms() {
  document.addEventListener("submit", (event) => {
    if (event.defaultPrevented || /** @type {HTMLFormElement} */ (event.target).method !== "post") return;
    if (leaving()) event.preventDefault();
    else sentAt = performance.now();
  });
  addEventListener("pageshow", () => (sentAt = -Infinity));
}
