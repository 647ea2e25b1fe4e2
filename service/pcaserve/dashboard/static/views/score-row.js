// One scored row: its statistics, and its causes with observed beside expected.

import { hasCauses } from "../service/model.js";
import { causesIn } from "../service/results-file.js";
import { el, fill } from "../ui/dom.js";
import { columnName, count, number, pair, plural, signed } from "../ui/format.js";
import { badge, bar, card, clipped, inline } from "../ui/parts.js";
import { table } from "../ui/table.js";
import { task } from "../ui/task.js";

export function rowCard({ version, scored, statistics, labelOf, loadFile, signal }, choose) {
  const input = el("input", { type: "number", min: 1, max: scored.reconstruction_error.length, required: true, onchange: goTo });
  const summary = el("div.stack", { "aria-live": "polite" }, el("p.muted", "Choose a row in the chart or the list, or type its number."));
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
    const measures = statistics.map(({ name, values, limit }) => `${name} ${number(values[row])}${limit ? ` (limit ${number(limit)})` : ""}`);
    fill(summary, el("div",
      el("div.row",
        el("h3", `Row ${count(row + 1)}`),
        scored.anomaly && (isFlagged ? badge("Flagged", "alarm") : badge("Normal", "good")),
        scored.missing?.[row] > 0 && badge(plural(scored.missing[row], "gap"), "caution"),
        el("span.hint", labelOf(row))),
      el("p.hint", measures.join(" · "))));
    if (!hasCauses(version)) return fill(causes, el("p.muted", "Kernel and sparse models give no causes."));

    // Rows chosen while the file is on its way share that one request.
    if (!causesOf) {
      pending ??= loading.run("Finding causes", async (watch) => {
        causesOf = await causesIn(await loadFile(watch), version.columns);
      }).finally(() => (pending = null));
      await pending;
    }
    const found = await causesOf?.(row);
    if (found && row === chosen) fill(causes, causesTable(found, isFlagged));
  }

  const hint = "Expected is a column's value given the others.";
  return { show, node: card({ title: "Causes", hint, tools: inline("Row", input) }, summary, loading.node, causes) };
}

function causesTable(causes, isFlagged) {
  if (!causes.length) return el("p.muted", "Every column is as expected.");
  const both = ({ observed, expected }) => pair(observed ?? expected, expected);
  const columns = [
    { title: "Column", cell: ({ column }) => el("strong", clipped(columnName(column))) },
    { title: "Share", cell: ({ share }) => el(isFlagged ? "span.alarm" : "span", bar(share), `${Math.round(share * 100)}%`) },
    { title: "Observed", kind: "number", cell: (cause) => (cause.observed === null ? "gap" : both(cause)[0]) },
    { title: "Expected", kind: "number", cell: (cause) => both(cause)[1] },
    { title: "Off by", kind: "number.optional", cell: ({ observed, expected }) => observed !== null && signed(observed - expected) },
  ];
  return table(columns, causes);
}
