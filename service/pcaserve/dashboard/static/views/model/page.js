// The frame around one model: its name, the chosen version, and the tabs.

import { send } from "../../service/api.js";
import { loadModel, modelPath, pageOf, PRODUCTION } from "../../service/model.js";
import { el, fill } from "../../ui/dom.js";
import { aliasBadge, button, menu, problem } from "../../ui/parts.js";
import { promote } from "./actions.js";
import { compareTab } from "./compare.js";
import { overviewTab } from "./overview.js";
import { scoreTab } from "../score/tab.js";
import { versionsTab } from "./versions.js";

const TABS = new Map([
  ["overview", ["Overview", overviewTab]],
  ["score", ["Score", scoreTab]],
  ["compare", ["Compare", compareTab]],
  ["versions", ["Versions", versionsTab]],
]);

export async function modelView(reference, wantedTab, context) {
  const [name, target] = reference.split("@");
  const tab = TABS.has(wantedTab) ? wantedTab : "overview";
  const model = await loadModel(name, context);
  const number = target
    ? (model.target(target) ?? Number(target))
    : (model.target(PRODUCTION) ?? model.versions[0].version);
  const version =
    model.versions.find((each) => each.version === number) ??
    (await send({ path: `${modelPath(name)}@${encodeURIComponent(target)}` }, context));

  // The frame does not wait for the tab, and stays if the tab fails: Versions is the way out.
  const content = el("div.stack", el("p.muted", { role: "status" }, "Loading…"));
  showTab(tab, model, version, context).then(
    (shown) => fill(content, shown),
    (error) => fill(content, problem(error)),
  );

  const links = [...TABS].map(([key, [title]]) =>
    el(
      "a",
      { href: pageOf(version, key), id: `tab-${key}`, "aria-current": key === tab && "page" },
      title,
    ),
  );
  return el(
    "div.stack",
    header(model, version, tab, context),
    el("nav.tabs", { "aria-label": "Model" }, links),
    content,
  );
}

async function showTab(tab, model, version, context) {
  if (version.damaged && tab !== "versions") {
    throw new Error(
      `Version ${version.version} is damaged. Choose another, or delete it under Versions.`,
    );
  }
  const [, render] = TABS.get(tab);
  return render(model, version, context);
}

function header(model, version, tab, { refresh }) {
  const choices = model.versions.map((each) => [each.version, `v${each.version}`]);
  const go = (number) => (location.hash = pageOf({ model: model.name, version: number }, tab));
  const aliases = model.aliasesOf(version.version);
  const canPromote = !version.damaged && !aliases.includes(PRODUCTION);
  return el(
    "div.row.apart",
    el(
      "div.row",
      el("h1", model.name),
      menu(choices, version.version, go, { id: "version", "aria-label": "Version" }),
      aliases.map((alias) => aliasBadge(alias)),
    ),
    el(
      "div.row",
      el("a.button", { href: `#/fit?model=${model.name}` }, "New version"),
      canPromote && button("Promote", () => promote(model, version.version, refresh), "primary"),
    ),
  );
}
