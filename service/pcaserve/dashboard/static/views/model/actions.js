// Changes to a model. Each asks first, shows its curl command, and then calls `done`.

import { send } from "../../service/api.js";
import { modelPath, PRODUCTION } from "../../service/model.js";
import { curl } from "../../ui/curl.js";
import { ask } from "../../ui/dialog.js";
import { el } from "../../ui/dom.js";
import { field } from "../../ui/parts.js";

const aliasPath = (model, alias) => `${modelPath(model.name)}/aliases/${encodeURIComponent(alias)}`;

/** A compare-and-swap, so that a page that is out of date cannot undo someone else's move. */
const moveCall = (model, alias, version) => ({
  method: "PUT",
  path: aliasPath(model, alias),
  json: { version, expected_version: model.target(alias) ?? null },
});

async function confirmCall(title, agree, consequence, call, done) {
  if (await ask({ title, agree, act: () => send(call) }, el("p", consequence), curl(call))) done();
}

function confirmMove(title, agree, model, alias, version, done) {
  const callers = `${alias === PRODUCTION ? `${model.name} and ` : ""}${model.name}@${alias}`;
  const before = model.target(alias) ? `, in place of v${model.target(alias)}` : "";
  return confirmCall(
    title,
    agree,
    `Calls to ${callers} get v${version} at once${before}.`,
    moveCall(model, alias, version),
    done,
  );
}

export const promote = (model, version, done) =>
  confirmMove(`Promote v${version} to production?`, "Promote", model, PRODUCTION, version, done);

export const rollBack = (model, alias, version, done) =>
  confirmMove(`Roll ${alias} back to v${version}?`, "Roll back", model, alias, version, done);

export function removeAlias(model, alias, done) {
  const bareName =
    alias === PRODUCTION ? ` Calls to ${model.name} will get the newest version.` : "";
  const call = { method: "DELETE", path: aliasPath(model, alias) };
  return confirmCall(
    `Remove the alias ${alias}?`,
    "Remove",
    `Calls to ${model.name}@${alias} will fail.${bareName}`,
    call,
    done,
  );
}

export function deleteVersion(model, version, done) {
  const call = { method: "DELETE", path: `${modelPath(model.name)}/versions/${version}` };
  return confirmCall(
    `Delete ${model.name} v${version}?`,
    "Delete",
    "This cannot be undone.",
    call,
    done,
  );
}

export async function setAlias(model, version, done) {
  const call = () => moveCall(model, name.value.trim(), version);
  const name = el("input", {
    required: true,
    value: "staging",
    oninput: () => commands.update(call()),
  });
  const commands = curl(call());
  const question = {
    title: `Point an alias at v${version}`,
    agree: "Set alias",
    act: () => send(call()),
  };
  if (await ask(question, field("Alias", name, "An alias that exists is moved."), commands)) done();
}
