// @ts-check
// Shows times in the reader's zone.

const format = new Intl.DateTimeFormat("en-GB", {
  day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", timeZoneName: "short",
});

/** @param {Document} page */
export function localise(page) {
  for (const time of page.querySelectorAll("time")) {
    const text = format.format(new Date(time.dateTime));
    if (time.classList.contains("exact")) time.textContent = text;
    else time.title = text;
  }
}

/** Tells the server which zone the days in a filter count in. */
export function rememberZone() {
  document.cookie = `remit_zone=${format.resolvedOptions().timeZone}; path=/; max-age=31536000; samesite=lax`;
}
