// The curl command that matches a call.

import { addressOf, headersOf } from "../service/api.js";
import { storedKey } from "../service/key.js";
import { el, fill } from "./dom.js";
import { button } from "./parts.js";

const shellWord = (text) =>
  /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

// Within -F, curl itself gives a meaning to commas, semicolons and quotes.
const formFile = (name) =>
  /^\w[\w.-]*$/.test(name) ? name : `"./${name.replace(/["\\]/g, "\\$&")}"`;

function commandFor(call) {
  const { method, file, json, saveAs } = call;
  const pieces = [
    `curl ${method && !file ? `-X ${method} ` : ""}${shellWord(addressOf(call))}`,
    storedKey() && '-H "Authorization: Bearer $PCASERVE_KEY"',
    ...Object.entries(headersOf(call)).map(
      ([name, value]) => `-H ${shellWord(`${name}: ${value}`)}`,
    ),
    file && `-F ${shellWord(`file=@${formFile(file.name)}`)}`,
    json && `-d ${shellWord(JSON.stringify(json))}`,
    saveAs && `-o ${shellWord(saveAs)}`,
  ].filter(Boolean);
  return pieces.join(pieces.length > 2 ? " \\\n  " : " ");
}

export function command(call) {
  const text = commandFor(call);
  const code = el("code", text);
  const copy = async ({ target }) => {
    getSelection().selectAllChildren(code);
    if (!navigator.clipboard) return; // plain HTTP has none, so the text is left selected
    await navigator.clipboard.writeText(text);
    fill(target, "Copied");
  };
  return el("div.command", el("pre", code), button("Copy", copy, "link"));
}

/** The commands, folded away. `update(...calls)` replaces them. */
export function curl(...calls) {
  const commands = el("div", calls.map(command));
  const update = (...others) => fill(commands, others.map(command));
  return Object.assign(el("details", el("summary", "Do this with curl"), commands), { update });
}
