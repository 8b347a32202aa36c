// @ts-check
import { localise } from "./times.js";

const patience = 70_000;

/**
 * Fetches a page, or sends a form and fetches the page that follows.
 * @param {string} address
 * @param {URLSearchParams} [form]
 * @returns {Promise<{ok: boolean, page: Document}>}
 */
export async function load(address, form) {
  const request = form ? { method: "POST", body: form } : { headers: { "Remit-Refresh": "1" } };
  const response = await fetch(address, { ...request, signal: AbortSignal.timeout(patience) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  localise(page);
  return { ok: response.ok, page };
}
