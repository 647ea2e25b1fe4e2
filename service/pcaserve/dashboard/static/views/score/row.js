// One scored row: its statistics, and its causes with observed beside expected.

import { hasCauses } from "../../service/model.js";
import { causesIn } from "../../service/results-file.js";
import { el, fill } from "../../ui/dom.js";
import { columnName, contrast, count, number, plural } from "../../ui/format.js";
import { badge, bar, card, clipped, inline } from "../../ui/parts.js";
import { table } from "../../ui/table.js";
import { task } from "../../ui/task.js";

export function rowCard({ version, scored, statistics, labelOf, loadFile, signal }, choose) {
  const input = el("input", {
    type: "number",
    min: 1,
    max: scored.reconstruction_error.length,
    required: true,
    onchange: goTo,
  });
  const summary = el(
    "div.stack",
    { "aria-live": "polite" },
    el("p.muted", "Choose a row in the chart or the list, or type its number."),
  );
  const causes = el("div.stack");
  const loading = task(signal);
  let chosen, causesOf, pending;

  function goTo() {
    if (input.reportValidity()) choose(input.valueAsNumber - 1);
  }

  async function show(row) {
    chosen = row;
    input.value = row + 1;
    const isFlagged = scored.anomaly?.[row];
    const measures = statistics.map(({ name, values, limit }) =>
      el(
        "div",
        el("dt.hint", name),
        el(
          "dd",
          el("strong", number(values[row])),
          limit && el("span.hint", ` limit ${number(limit)}`),
        ),
      ),
    );
    fill(
      summary,
      el(
        "div.row",
        el("h3", `Row ${count(row + 1)}`),
        scored.anomaly && (isFlagged ? badge("Flagged", "alarm") : badge("Normal", "good")),
        scored.missing?.[row] > 0 && badge(plural(scored.missing[row], "gap"), "caution"),
        el("span.hint", labelOf(row)),
      ),
      el("dl.measures", measures),
    );
    if (!hasCauses(version))
      return fill(causes, el("p.muted", "Kernel and sparse models give no causes."));

    // Rows chosen while the file is on its way share that one request.
    if (!causesOf) {
      pending ??= loading
        .run("Finding causes", async (watch) => {
          causesOf = await causesIn(await loadFile(watch), version.columns);
        })
        .finally(() => (pending = null));
      await pending;
    }
    const found = await causesOf?.(row);
    if (found && row === chosen) fill(causes, causesTable(found, isFlagged));
  }

  const hint = "Each column, given the others.";
  return {
    show,
    node: card(
      { title: "Causes", hint, tools: inline("Row", input) },
      summary,
      loading.node,
      causes,
    ),
  };
}

function causesTable(causes, isFlagged) {
  if (!causes.length) return el("p.muted", "Every column is as expected.");
  const shown = ({ observed, expected }) => contrast(observed ?? expected, expected);
  const columns = [
    { title: "Column", cell: ({ column }) => el("strong", clipped(columnName(column))) },
    {
      title: "Share",
      cell: ({ share }) =>
        el(isFlagged ? "span.alarm" : "span", bar(share), `${Math.round(share * 100)}%`),
    },
    {
      title: "Observed",
      kind: "number",
      cell: (cause) => (cause.observed === null ? "gap" : shown(cause)[0]),
    },
    { title: "Expected", kind: "number", cell: (cause) => shown(cause)[1] },
    {
      title: "Off by",
      kind: "number.optional",
      cell: (cause) => cause.observed !== null && shown(cause)[2],
    },
  ];
  return table(columns, causes);
}
