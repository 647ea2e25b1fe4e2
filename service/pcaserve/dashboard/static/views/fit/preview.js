// The columns that a fit would use, with their first values.

import { el } from "../../ui/dom.js";
import { columnNames, number, plural } from "../../ui/format.js";
import { card, clipped, facts } from "../../ui/parts.js";
import { table } from "../../ui/table.js";
import { readingFacts } from "../findings.js";

const DIGITS = 6;
const ROWS_ON_A_PHONE = 2;

/** Unticking a column adds it to the set `unticked`. Only named columns can be left out. */
export function previewCard(report, unticked, onchange) {
  const names = columnNames(report);
  for (const name of unticked) if (!names.includes(name)) unticked.delete(name);

  function tick(name) {
    const toggle = ({ target }) => {
      if (target.checked) unticked.delete(name);
      else unticked.add(name);
      onchange();
    };
    return el(
      "label.inline",
      el("input", { type: "checkbox", checked: !unticked.has(name), onchange: toggle }),
      clipped(name),
    );
  }

  const columns = [
    { title: "Column", cell: (at) => (report.columns ? tick(names[at]) : names[at]) },
    ...report.preview.map((row, position) => ({
      title: `Row ${position + 1}`,
      kind: position < ROWS_ON_A_PHONE ? "number" : "number.optional",
      cell: (at) => (row[at] === null ? el("span.muted", "gap") : number(row[at], DIGITS)),
    })),
  ];
  const size = `${plural(report.n_samples, "row")} and ${plural(report.n_features, "column")}.`;
  return card(
    {
      title: "Columns that will be used",
      hint: report.columns ? `${size} Untick one to leave it out.` : size,
    },
    table(columns, [...names.keys()], { nameOf: (at) => names[at] }),
    facts(...readingFacts(report.data)),
  );
}
