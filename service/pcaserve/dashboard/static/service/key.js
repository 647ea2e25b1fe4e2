// The API key. It is kept for this tab alone, and leaves it only as a header.

import { ask } from "../ui/dialog.js";
import { el } from "../ui/dom.js";
import { field } from "../ui/parts.js";

const ITEM = "pcaserve-key";
let question = null;

export const storedKey = () => sessionStorage.getItem(ITEM);

export function storeKey(key) {
  if (key) sessionStorage.setItem(ITEM, key);
  else sessionStorage.removeItem(ITEM);
  document.getElementById("forget-key").hidden = !key;
}

/** Resolves to whether a key was given. Calls that are refused together share one prompt. */
export function askForKey(needsWrite) {
  question ??= prompt(needsWrite).finally(() => (question = null));
  return question;
}

function prompt(needsWrite) {
  // The pattern admits what a header can carry.
  const input = el("input", {
    type: "password",
    required: true,
    autocomplete: "off",
    pattern: "[ -~]+",
  });
  const reason = needsWrite
    ? "Your key may read and score. This action needs a write key."
    : storedKey()
      ? "The service did not accept that key."
      : "This service answers only with a key.";
  return ask(
    {
      title: needsWrite ? "Enter a write key" : "Enter your key",
      agree: "Continue",
      act: () => storeKey(input.value.trim()),
    },
    el("p", reason),
    field("Key", input, "Kept in this tab until you close it."),
  );
}
