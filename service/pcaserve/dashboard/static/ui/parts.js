// Small pieces that the views are made of.

import { el } from "./dom.js";

export function card({ title, hint, tools }, ...content) {
  const heading = el("div", el("h2", title), hint && el("p.hint", hint));
  const header = el("header.row.apart", heading, el("div.row", tools));
  return el("section.card", { "aria-label": title }, header, content);
}

/** A strip of headline numbers, each `{ label, value, hint, alarm }`. */
export function figures(...entries) {
  return el(
    "dl.figures",
    entries
      .filter(Boolean)
      .map(({ label, value, hint, alarm }) =>
        el(
          alarm ? "div.alarm" : "div",
          el("dt", label),
          el("dd.value", value),
          el("dd.hint", hint),
        ),
      ),
  );
}

/** A list of `[term, value]`. Entries without a value are left out. */
export function facts(...entries) {
  const shown = entries.filter(([, value]) => value);
  return el(
    "dl.facts",
    shown.map(([term, value]) => [el("dt", term), el("dd", value)]),
  );
}

export const badge = (text, tone) => el(tone ? `span.badge.${tone}` : "span.badge", text);
export const aliasBadge = (alias, text = alias) => badge(text, alias === "production" && "good");
export const clipped = (text) => el("span.name", { title: text }, text);

export function problem(error) {
  const code = typeof error.code === "string" && el("code", error.code);
  return el("p.notice.alarm", { role: "alert" }, error.message, code);
}

export function bar(share) {
  const filled = el("span");
  filled.style.width = `${share * 100}%`;
  return el("span.bar", filled);
}

export const button = (text, onclick, kind) =>
  el(kind ? `button.${kind}` : "button", { type: "button", onclick }, text);

/** A menu of `[value, text]` choices. `onchange` gets the value as it was given. */
export function menu(choices, chosen, onchange, attributes = {}) {
  const options = choices.map(([value, text]) =>
    el("option", { value, selected: value === chosen }, text),
  );
  const changed = (event) => onchange?.(choices[event.target.selectedIndex][0]);
  return el("select", { ...attributes, onchange: changed }, options);
}

export const inline = (label, control) => el("label.inline", el("span.muted", label), control);

export const field = (label, control, hint) =>
  el("label.field", el("span", label), control, hint && el("span.hint", hint));
