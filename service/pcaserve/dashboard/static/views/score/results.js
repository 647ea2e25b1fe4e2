// A scored file: the control chart, the flagged rows, and one row's causes.

import { controlChart } from "../../charts/control.js";
import { send } from "../../service/api.js";
import { hasCauses, versionPath } from "../../service/model.js";
import { curl } from "../../ui/curl.js";
import { el } from "../../ui/dom.js";
import { count, number, percent, roundPercent } from "../../ui/format.js";
import { button, card, clipped, figures, menu } from "../../ui/parts.js";
import { table } from "../../ui/table.js";
import { task } from "../../ui/task.js";
import { mapCard } from "./map.js";
import { rowCard } from "./row.js";

const CAUSES = [
  ["include", "causes"],
  ["n_causes", 5],
];
// Causes cost a second upload, so for a larger file they wait until a row is chosen.
const EAGER_BYTES = 2 << 20;
const LISTED_ROWS = 7;

export function scoreResults(context) {
  const { version, file, scored, extras, signal } = context;
  const call = { path: `${versionPath(version)}/score`, file };
  const fileCall = {
    ...call,
    query: hasCauses(version) ? CAUSES : [],
    accept: "text/csv",
    saveAs: `${version.model}-v${version.version}-scores.csv`,
  };
  let resultsFile;
  const loadFile = async (watch) => (resultsFile ??= await send(fileCall, watch));

  const statistics = statisticsOf(version, scored);
  const { values } = statistics[0];
  const labelOf = (row) =>
    Object.values(scored.labels ?? {})
      .map((cells) => cells[row] ?? "")
      .join(" ");
  const view = { statistic: statistics[0], flags: scored.anomaly, chosen: null, labelOf };
  const flagged = [...values.keys()].filter((row) => scored.anomaly?.[row]);
  const highest = values.reduce((best, value, row) => (value > values[best] ? row : best), 0);

  const plot = controlChart(view, choose);
  const details = rowCard({ ...context, statistics, labelOf, loadFile }, choose);
  const list = listCard(view, flagged, choose);

  function choose(row) {
    view.chosen = row;
    for (const link of list.querySelectorAll("[data-row]"))
      link.ariaCurrent = Number(link.dataset.row) === row;
    details.show(row);
    details.node.scrollIntoView({ block: "nearest" });
    plot.draw();
  }

  const downloading = task(signal);
  const download = () =>
    downloading.run("Preparing the file", async (watch) =>
      save(await loadFile(watch), fileCall.saveAs),
    );
  const picker = menu(
    statistics.map(({ name }, at) => [at, name]),
    0,
    (at) => {
      view.statistic = statistics[at];
      plot.draw();
    },
    { "aria-label": "Statistic" },
  );
  const hint = "Click a point for its causes. Drag to zoom.";

  if (file.size <= EAGER_BYTES) choose(highest);
  return [
    headline(version, view, flagged, highest),
    el(
      "div.split.wide-first",
      card(
        { title: "Control chart", hint, tools: [picker, button("Download CSV", download)] },
        downloading.node,
        plot,
      ),
      details.node,
      list,
      extras.includes("maps") && mapCard(context, choose),
    ),
    curl(call, fileCall),
  ];
}

function statisticsOf({ limits }, scored) {
  return [
    { name: "Anomaly score", values: scored.anomaly_score, limit: 1 },
    {
      name: "Reconstruction error",
      values: scored.reconstruction_error,
      limit: limits.reconstruction_error,
    },
    { name: "T²", values: scored.t2, limit: limits.t2 },
  ].filter(({ values }) => values);
}

function headline({ options }, { statistic: { name, values }, flags, labelOf }, flagged, highest) {
  const [first] = flagged;
  return figures(
    {
      label: "Rows",
      value: count(values.length),
      hint: options.temporal ? "read in order, as one series" : "each scored on its own",
    },
    flags && {
      label: "Flagged",
      value: count(flagged.length),
      alarm: flagged.length > 0,
      hint: `${roundPercent(flagged.length / values.length)} of rows; ${percent(options.false_alarm_rate)} can be chance`,
    },
    flags && {
      label: "First flag",
      value: flagged.length ? `Row ${count(first + 1)}` : "None",
      hint: flagged.length > 0 && labelOf(first),
    },
    {
      label: `Highest ${name.toLowerCase()}`,
      value: number(values[highest]),
      hint: `row ${count(highest + 1)}`,
    },
  );
}

/** The flagged rows, or every row where there is no detector; highest first. */
function listCard(view, flagged, choose) {
  const {
    statistic: { name, values },
    flags,
    labelOf,
  } = view;
  const rows = (flags ? [...flagged] : [...values.keys()]).sort((a, b) => values[b] - values[a]);
  const link = (row) =>
    el(
      "button.link",
      { "data-row": row, "aria-current": String(row === view.chosen), onclick: () => choose(row) },
      `Row ${count(row + 1)}`,
    );
  const columns = [
    { title: "Row", cell: link },
    labelOf(0) && { title: "Label", cell: (row) => clipped(labelOf(row)) },
    { title: name, kind: "number", cell: (row) => number(values[row]) },
  ];
  return card(
    { title: flags ? "Flagged rows" : "Rows", hint: "Highest first." },
    rows.length
      ? table(columns, rows, { pageSize: LISTED_ROWS })
      : el("p.muted", "No row is over the limit."),
  );
}

function save(blob, name) {
  const href = URL.createObjectURL(blob);
  el("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
