// What the service found in an upload, and the options that a version was made with.

import { el } from "../ui/dom.js";
import { columnName, count, listing, plural, time } from "../ui/format.js";
import { card, facts } from "../ui/parts.js";

const REASONS = {
  time: "a time stamp",
  text: "holds text",
  index: "a row index",
  unnamed: "has no name",
  empty: "has no value",
  excluded: "excluded",
  extra: "not in the model",
};
const SEPARATORS = { ",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces" };

/** What a preview and a finished fit both report. */
export function readingFacts({ format, dialect, ignored_columns, missing_cells, status_words }) {
  const ignored = ignored_columns.map(
    ({ column, reason }) => `${columnName(column)} (${REASONS[reason] ?? reason})`,
  );
  const words = Object.entries(status_words).map(([word, times]) => `${word} (${count(times)})`);
  const manner = [
    format.toUpperCase(),
    dialect.separator && `separated by ${SEPARATORS[dialect.separator] ?? dialect.separator}`,
    dialect.decimal === "," && "decimal commas",
    dialect.header === false && "no header",
    dialect.skipped_rows && `${plural(dialect.skipped_rows, "line")} skipped`,
  ];
  return [
    ["Read as", manner.filter(Boolean).join(", ")],
    ["Ignored columns", listing(ignored) || "None"],
    ["Gaps", missing_cells ? plural(missing_cells, "cell") : "None"],
    ["Words read as gaps", listing(words)],
  ];
}

export function findingsCard({ data }) {
  const suspects = data.suspect_rows.map((row) => String(row + 1));
  return card(
    {
      title: "What the fit found",
      hint: "Suspect rows looked abnormal, and did not set the limits.",
    },
    facts(
      ...readingFacts(data),
      ["Constant columns", listing(data.constant_columns.map(columnName)) || "None"],
      ["Suspect rows", listing(suspects, data.n_suspect_rows) || "None"],
    ),
  );
}

export function optionsCard({ options, solver, origin, parent, created_at }) {
  const { description, tag, ...recipe } = options;
  const settings = Object.entries(recipe)
    .filter(([, value]) => value !== null && value.length !== 0)
    .map(([name, value]) => `${name}=${Array.isArray(value) ? listing(value) : value}`);
  return card(
    { title: "How it was made" },
    facts(
      ["Made", `${time(created_at)}, by ${origin}${parent ? ` of v${parent}` : ""}`],
      ["Description", description],
      ["Tags", tag.join(", ")],
      ["Solver", solver],
      ["Options", el("code", settings.join(" "))],
    ),
  );
}
