// A place to drop or choose a file.

import { el, fill } from "./dom.js";
import { bytes } from "./format.js";

/** `take(file)` acts as if the user had dropped it; `show(file)` only names it. */
export function dropZone(invitation, onfile) {
  const title = el("strong", invitation);
  const hint = el(
    "span.hint",
    "or click to choose one. CSV, Excel, Parquet, Arrow, JSON or NumPy.",
  );
  const input = el("input.unseen", { type: "file", onchange: () => take(input.files[0]) });
  const node = el(
    "label.drop",
    { ondragover: hover, ondragleave: hover, ondrop },
    input,
    title,
    hint,
  );

  function hover(event) {
    event.preventDefault();
    node.classList.toggle("over", event.type === "dragover");
  }

  function ondrop(event) {
    hover(event);
    take(event.dataTransfer.files[0]);
  }

  function show(file) {
    node.classList.add("filled");
    fill(title, file.name);
    fill(hint, `${bytes(file.size)}. Drop or choose another file to replace it.`);
  }

  function take(file) {
    if (!file) return;
    input.value = ""; // so that choosing the same file again, after mending it, is a change
    show(file);
    onfile(file);
  }

  return { node, take, show };
}
