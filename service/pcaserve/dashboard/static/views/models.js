// The list of models, and the welcome where there is none.

import { everyItem } from "../service/api.js";
import { command, curl } from "../ui/curl.js";
import { el } from "../ui/dom.js";
import { count, plural } from "../ui/format.js";
import { aliasBadge, card } from "../ui/parts.js";
import { table } from "../ui/table.js";

const PATH = "/v1/models";

export async function modelsView({ signal }) {
  const models = await everyItem(PATH, { signal });
  if (!models.length) return welcome();
  const columns = [
    {
      title: "Model",
      cell: ({ model }) => el("a", { href: `#/models/${model}` }, el("strong", model)),
    },
    {
      title: "Aliases",
      cell: ({ aliases }) =>
        el(
          "div.row",
          Object.entries(aliases).map(([alias, version]) =>
            aliasBadge(alias, `${alias} → v${version}`),
          ),
        ),
    },
    { title: "Serves", kind: "number", cell: ({ version }) => `v${version}` },
    {
      title: "Newest",
      kind: "number.optional",
      cell: ({ latest_version }) => `v${latest_version}`,
    },
    { title: "Versions", kind: "number.optional", cell: ({ n_versions }) => count(n_versions) },
  ];
  return el(
    "div.stack",
    el(
      "div.row.apart",
      el("div", el("h1", "Models"), el("p.hint", plural(models.length, "model"))),
      el("a.button.primary", { href: "#/fit" }, "Fit a model"),
    ),
    el("div.card", table(columns, models, { pageSize: 25, nameOf: ({ model }) => model })),
    curl({ path: PATH }),
  );
}

function welcome() {
  return el(
    "div.stack.welcome",
    el("h1", "Fit your first model"),
    el(
      "p.muted",
      "Give pcaserve a table of normal rows. It learns how the columns move together, " +
        "flags new rows that break the pattern, and says which columns are the cause.",
    ),
    el(
      "div.row",
      el("a.button.primary", { href: "#/fit?sample" }, "Try the sample data"),
      el("a.button", { href: "#/fit" }, "Fit your own file"),
    ),
    card(
      {
        title: "Or start in a terminal",
        hint: "The sample is 1,000 minutes of six sensors on a simulated pump.",
      },
      el(
        "div",
        command({ path: "/static/samples/pump.csv", saveAs: "pump.csv" }),
        command({ path: `${PATH}/pump/versions`, file: { name: "pump.csv" } }),
      ),
    ),
  );
}
