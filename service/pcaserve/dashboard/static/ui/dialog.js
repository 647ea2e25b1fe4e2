// A modal question.

import { el, fill } from "./dom.js";
import { button, problem } from "./parts.js";

/** Resolves to whether the user agreed and `act` succeeded. Its errors are shown in the dialog. */
export function ask({ title, agree, act }, ...content) {
  const outcome = el("div.stack");
  const submit = el("button.primary", agree);
  const buttons = el(
    "div.row.end",
    button("Cancel", () => dialog.close()),
    submit,
  );
  const form = el("form.stack", { onsubmit }, el("h2", title), content, outcome, buttons);
  const dialog = el("dialog", { "aria-label": title }, form);
  // Where there is nothing to type, Enter should agree rather than open the curl command.
  submit.autofocus = !form.querySelector("input");
  let acting = false;

  async function onsubmit(event) {
    event.preventDefault();
    if (acting) return;
    acting = true;
    try {
      await act();
      dialog.close("agreed");
    } catch (error) {
      fill(outcome, problem(error));
    }
    acting = false;
  }

  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "agreed");
    }),
  );
}
