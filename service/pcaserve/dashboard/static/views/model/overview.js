// One version: its size, its components, and what the fit found.

import { biplotCard } from "../../charts/biplot.js";
import { loadingsCard } from "../../charts/loadings.js";
import { screeChart } from "../../charts/scree.js";
import { send } from "../../service/api.js";
import { isKernel, keptVariance, loadParameters, versionPath } from "../../service/model.js";
import { curl } from "../../ui/curl.js";
import { el } from "../../ui/dom.js";
import { columnNames, count, percent, roundPercent } from "../../ui/format.js";
import { card, figures } from "../../ui/parts.js";
import { findingsCard, optionsCard } from "../findings.js";

const MOST_COMPONENTS = 40;

export async function overviewTab(_model, version, { signal }) {
  const path = versionPath(version);
  const [parameters, sample] = await Promise.all([
    loadParameters(version, MOST_COMPONENTS, { signal }),
    send({ path: `${path}/sample`, optional: true }, { signal }),
  ]);
  const names = columnNames(version);
  const { components } = parameters;
  return [
    version.warnings.map(({ code, detail }) => el("p.notice.caution", detail, el("code", code))),
    headline(version),
    el(
      "div.split",
      card(
        { title: "Explained variance", hint: "Past the bend, components mostly hold noise." },
        screeChart(version, parameters),
      ),
      biplotCard(version, sample, components, names),
    ),
    components && loadingsCard(version, components, names),
    el("div.split", version.data.n_rows > 0 && findingsCard(version), optionsCard(version)),
    curl({ path }, { path: `${path}/parameters` }, { path: `${path}/sample` }),
  ];
}

function headline(version) {
  const { detector, false_alarm_rate, temporal, standardize, kernel } = version.options;
  const space = isKernel(version) ? ` in the ${kernel} kernel's space` : "";
  return figures(
    {
      label: "Components",
      value: count(version.n_components),
      hint: `keep ${roundPercent(keptVariance(version))} of the variance${space}`,
    },
    {
      label: "Columns",
      value: count(version.n_features),
      hint: standardize ? "standardized" : "in their own units",
    },
    {
      label: "Training rows",
      value: count(version.n_samples),
      hint: `${count(version.data.n_suspect_rows)} suspect`,
    },
    detector === "none"
      ? { label: "Detector", value: "None", hint: "this version flags no rows" }
      : {
          label: "False-alarm rate",
          value: percent(false_alarm_rate),
          hint: `${detector} detector${temporal ? ", temporal" : ""}`,
        },
  );
}
