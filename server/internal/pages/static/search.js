// @ts-check
// The server looks through a bounded number of jobs for each request. This asks for more until a page is full.
import { load } from "./load.js";

const pageSize = 50;

export async function searchOn() {
  for (;;) {
    const further = document.querySelector("a#further");
    const found = document.getElementById("jobs");
    if (!(further instanceof HTMLAnchorElement) || !found || found.children.length >= pageSize) return;
    const { ok, page } = await load(further.href);
    const end = page.getElementById("end");
    if (!ok || !end) return;
    found.append(...(page.getElementById("jobs")?.children ?? []));
    document.getElementById("end")?.replaceWith(end);
  }
}
