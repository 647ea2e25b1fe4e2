// Shows the view that the address names.

import { storedKey, storeKey } from "./service/key.js";
import { el, fill } from "./ui/dom.js";
import { button, problem } from "./ui/parts.js";
import { fitView } from "./views/fit/page.js";
import { modelView } from "./views/model/page.js";
import { modelsView } from "./views/models.js";

const main = document.querySelector("main");
let visit;

/** A view gets `{ query, signal, refresh }`; the signal aborts when the user leaves it. */
function viewAt(path, context) {
  const [, section, reference, tab] = path.split("/").map(decodeURIComponent);
  if (section === "fit") return fitView(context);
  if (section === "models" && reference) return modelView(reference, tab, context);
  return modelsView(context);
}

async function show() {
  visit?.abort();
  const { signal } = (visit = new AbortController());
  const [path, search] = location.hash.slice(1).split("?");
  let view;
  try {
    view = await viewAt(path, { query: new URLSearchParams(search), signal, refresh: show });
  } catch (error) {
    const ways = el(
      "div.row",
      button("Try again", show),
      el("a.button", { href: "#/" }, "All models"),
    );
    view = el("div.stack", el("h1", "This page cannot be shown"), problem(error), ways);
  }
  if (signal.aborted) return;
  // Keyboard users keep their place where the new view has the same control.
  const focused = document.activeElement.id;
  fill(main, view);
  (document.getElementById(focused) ?? main).focus({ preventScroll: true });
  document.title = `${main.querySelector("h1").textContent} · pcaserve`;
}

document.getElementById("forget-key").addEventListener("click", () => {
  storeKey(null);
  location.reload();
});
// A file that misses a drop zone would otherwise replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
addEventListener("hashchange", () => show().then(() => scrollTo(0, 0)));
storeKey(storedKey());
show();
