// The fit's options as form fields. One that is left alone is not sent, so the service decides.

import { el } from "../../ui/dom.js";
import { field, menu } from "../../ui/parts.js";

/** The options that change how the file is read, and so its preview. */
export const READING_OPTIONS = ["exclude", "missing_values"];

const text = (name, placeholder) => el("input", { name, placeholder, spellcheck: "false" });
const lines = (name) => el("textarea", { name, rows: 2, spellcheck: "false" });
const choice = (name, ...choices) => menu(choices, "", null, { name });

const check = (name, label, hint, checked = false) =>
  el(
    "label.check",
    el("input", { type: "checkbox", name, checked }),
    el("span", label),
    el("span.hint", hint),
  );

export function optionFields() {
  const node = el(
    "div.stack",
    el(
      "div.fields",
      field(
        "Components",
        text("n_components", "0.95"),
        "A count, a share of the variance, elbow, mle or all.",
      ),
      field(
        "False-alarm rate",
        text("false_alarm_rate", "0.01"),
        "The share of normal rows that may be flagged.",
      ),
    ),
    check("standardize", "Standardize", "Scale each column to unit variance.", true),
    check("temporal", "Temporal", "Rows are a time series, and flags use the recent past too."),
    check("robust", "Robust", "Outlying rows do not steer the components."),
    el(
      "details",
      el("summary", "More options"),
      el(
        "div.fields",
        field(
          "Detector",
          choice(
            "detector",
            ["", "Default"],
            ["weighted", "Weighted"],
            ["reconstruction", "Reconstruction"],
            ["none", "None"],
          ),
        ),
        field(
          "Whitening",
          choice("whiten", ["", "None"], ["true", "Unit variance"], ["zca", "ZCA"]),
        ),
        field(
          "Solver",
          choice(
            "solver",
            ["", "Automatic"],
            ["eigh", "eigh"],
            ["svd", "svd"],
            ["randomized", "randomized"],
          ),
        ),
        field("Seed", text("seed", "0")),
        field("Kernel", choice("kernel", ["", "Linear"], ["rbf", "RBF"], ["poly", "Polynomial"])),
        field("Gamma", text("gamma", "Automatic")),
        field("Exclude", lines("exclude"), "Columns to leave out, one a line."),
        field("Missing values", lines("missing_values"), "One a line, such as -9999."),
        field("Description", text("description")),
        field("Tags", lines("tag"), "One key:value a line."),
      ),
    ),
  );
  return { node, query: () => [...node.querySelectorAll("[name]")].flatMap(pairsOf) };
}

function pairsOf({ name, type, value, checked, defaultChecked }) {
  if (type === "checkbox") return checked === defaultChecked ? [] : [[name, checked]];
  return value
    .split("\n")
    .map((line) => [name, line.trim()])
    .filter(([, line]) => line);
}
