// A model's versions, aliases and history.

import { keptVariance, modelPath, pageOf, PRODUCTION } from "../../service/model.js";
import { curl } from "../../ui/curl.js";
import { el } from "../../ui/dom.js";
import { count, plural, roundPercent, time } from "../../ui/format.js";
import { aliasBadge, badge, button, card, clipped } from "../../ui/parts.js";
import { table } from "../../ui/table.js";
import { deleteVersion, promote, removeAlias, rollBack, setAlias } from "./actions.js";

const MADE = {
  fit: "Fitted",
  update: "Updated to",
  calibrate: "Calibrated to",
  import: "Imported",
};

export function versionsTab(model, shown, { refresh }) {
  const path = modelPath(model.name);
  return [
    card({ title: "Versions" }, versionsTable(model, shown, refresh)),
    el("div.split", aliasesCard(model, refresh), card({ title: "History" }, historyTable(model))),
    curl({ path: `${path}/versions` }, { path: `${path}/history` }),
  ];
}

function versionsTable(model, shown, refresh) {
  const fact = (title, read) => ({
    title,
    kind: "number.optional",
    cell: (each) => !each.damaged && read(each),
  });

  function afterDeleting(version) {
    const rest = model.versions.find((each) => each.version !== version);
    if (version === shown.version) location.hash = rest ? pageOf(rest, "versions") : "#/";
    else refresh();
  }

  function actions({ version, damaged }) {
    const aliases = model.aliasesOf(version);
    const action = (text, onclick) =>
      el("button.link", { onclick, "aria-label": `${text} v${version}` }, text);
    return el(
      "div.row",
      !damaged &&
        !aliases.includes(PRODUCTION) &&
        action("Promote", () => promote(model, version, refresh)),
      !damaged && action("Alias", () => setAlias(model, version, refresh)),
      !aliases.length &&
        action("Delete", () => deleteVersion(model, version, () => afterDeleting(version))),
    );
  }

  const label = (each) =>
    el(
      "div.row",
      el("a", { href: pageOf(each) }, el("strong", `v${each.version}`)),
      model.aliasesOf(each.version).map((alias) => aliasBadge(alias)),
      each.damaged && badge("damaged", "alarm"),
      each.warnings?.length > 0 && badge(plural(each.warnings.length, "warning"), "caution"),
    );
  return table(
    [
      { title: "Version", cell: label },
      { title: "Made", kind: "optional", cell: (each) => time(each.created_at) },
      {
        title: "Description",
        kind: "optional",
        cell: (each) => clipped(each.options?.description ?? ""),
      },
      fact("Rows", (each) => count(each.n_samples)),
      fact("Components", (each) => count(each.n_components)),
      fact("Variance", (each) => roundPercent(keptVariance(each))),
      { title: el("span.unseen", "Actions"), kind: "number", cell: actions },
    ],
    model.versions,
  );
}

function aliasesCard(model, refresh) {
  function actions([alias, trail]) {
    const previous = trail.at(-2);
    return el(
      "div.row",
      previous &&
        button(
          `Roll back to v${previous}`,
          () => rollBack(model, alias, previous, refresh),
          "link",
        ),
      button("Remove", () => removeAlias(model, alias, refresh), "link"),
    );
  }

  const columns = [
    { title: "Alias", cell: ([alias, trail]) => aliasBadge(alias, `${alias} → v${trail.at(-1)}`) },
    { title: el("span.unseen", "Actions"), kind: "number", cell: actions },
  ];
  const serves = model.target(PRODUCTION)
    ? "the production version"
    : "the newest version until one is promoted";
  return card(
    { title: "Aliases", hint: `Calls to ${model.name} get ${serves}.` },
    model.trails.size ? table(columns, [...model.trails]) : el("p.muted", "None yet."),
  );
}

function historyTable({ events }) {
  const columns = [
    { title: "Event", cell: describe },
    { title: "Time", kind: "number", cell: ({ at }) => time(at) },
  ];
  return table(columns, events, { pageSize: 8 });
}

function describe({ action, version, alias, previous_version }) {
  if (action in MADE) return `${MADE[action]} v${version}`;
  if (action === "set_alias" && !previous_version) return `Set ${alias} to v${version}`;
  if (action === "set_alias") return `Moved ${alias} from v${previous_version} to v${version}`;
  if (action === "delete_alias") return `Removed ${alias}`;
  return action === "delete_version" ? `Deleted v${version}` : "Deleted the model";
}
