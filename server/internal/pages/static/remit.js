// @ts-check
// What every page does with a script. Every page also works without one.
import { watchAsks } from "./asks.js";
import { guardForms } from "./forms.js";
import { keepCurrent } from "./live.js";
import { searchOn } from "./search.js";
import { localise, rememberZone } from "./times.js";

const main = /** @type {HTMLElement} */ (document.getElementById("main"));

// A page that answers a form takes the address at which it can be loaded again.
if (main.dataset.address) addEventListener("load", () => history.replaceState(null, "", main.dataset.address));
rememberZone();
localise(document);
watchAsks();
guardForms();
searchOn();
keepCurrent(main);
