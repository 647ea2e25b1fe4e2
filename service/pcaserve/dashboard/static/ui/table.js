// Tables. A long one shows a page at a time, so that its length costs nothing.

import { el, fill } from "./dom.js";
import { count } from "./format.js";
import { button } from "./parts.js";

/**
 * `columns` are `{ title, cell(item), kind }`, where `kind` holds classes: "number" aligns right,
 * and "optional" hides on a phone. With `nameOf`, a long table gets a filter box.
 */
export function table(columns, items, { pageSize = 12, nameOf } = {}) {
  columns = columns.filter(Boolean);
  const cell = (tag, { kind }, content) => el(kind ? `${tag}.${kind}` : tag, content);
  const head = el(
    "thead",
    el(
      "tr",
      columns.map((column) => cell("th", column, column.title)),
    ),
  );
  const body = el("tbody");
  const position = el("span.hint", { "aria-live": "polite" });
  const previous = button("Previous", () => turnTo(start - pageSize));
  const next = button("Next", () => turnTo(start + pageSize));
  let matching = items;
  let start = 0;

  function turnTo(first) {
    start = first;
    const page = matching.slice(start, start + pageSize);
    const end = start + page.length;
    fill(
      body,
      page.map((item) =>
        el(
          "tr",
          columns.map((column) => cell("td", column, column.cell(item))),
        ),
      ),
    );
    fill(
      position,
      end ? `${count(start + 1)}–${count(end)} of ${count(matching.length)}` : "Nothing matches",
    );
    const focused = document.activeElement;
    previous.disabled = start === 0;
    next.disabled = end === matching.length;
    if (focused.disabled) (focused === next ? previous : next).focus();
  }

  function filter({ target }) {
    const wanted = target.value.trim().toLowerCase();
    matching = items.filter((item) => nameOf(item).toLowerCase().includes(wanted));
    turnTo(0);
  }

  turnTo(0);
  const long = items.length > pageSize;
  const label = "Filter by name";
  return el(
    "div.stack",
    long &&
      nameOf &&
      el("input", { type: "search", placeholder: label, "aria-label": label, oninput: filter }),
    el("div.scroller", el("table", head, body)),
    long && el("div.row.apart", position, el("div.row", previous, next)),
  );
}
