// Two versions side by side: how far the means, the subspace and the limits have moved.

import { componentName } from "../../charts/chart.js";
import { angles, meanShifts, sharedColumns } from "../../service/drift.js";
import {
  keptVariance,
  loadParameters,
  pageOf,
  PRODUCTION,
  versionPath,
} from "../../service/model.js";
import { curl } from "../../ui/curl.js";
import { el } from "../../ui/dom.js";
import {
  columnNames,
  contrast,
  count,
  listing,
  number,
  roundPercent,
  signed,
} from "../../ui/format.js";
import { bar, card, clipped, figures, inline, menu } from "../../ui/parts.js";
import { table } from "../../ui/table.js";

const MOST_COMPONENTS = 200;
const RIGHT_ANGLE = 90;
const LIMITS = { reconstruction_error: "Reconstruction limit", t2: "T² limit" };

export async function compareTab(model, version, { query, signal }) {
  const others = model.versions.filter((each) => !each.damaged && each.version !== version.version);
  if (!others.length)
    return el(
      "p.card.muted",
      "There is no other version to compare with. Fit a new version first.",
    );
  const numbered = (wanted) => others.find((each) => each.version === wanted);
  const base =
    numbered(Number(query.get("with"))) ??
    numbered(model.target(PRODUCTION)) ??
    others.find((each) => each.version < version.version) ??
    others.at(-1);
  const both = [base, version];
  const [from, to] = await Promise.all(
    both.map((each) => loadParameters(each, MOST_COMPONENTS, { signal })),
  );

  const shared = sharedColumns(base, version);
  const centred = both.every(({ options }) => options.center);
  const shifts = centred && shared.length ? meanShifts(from, to, shared) : null;
  const turns = from.components && to.components && shared.length ? angles(from, to, shared) : null;
  const choices = others.map((each) => [
    each.version,
    [`v${each.version}`, ...each.aliases].join(" · "),
  ]);
  const go = (chosen) => (location.hash = `${pageOf(version, "compare")}?with=${chosen}`);
  return [
    inline(`How v${version.version} differs from`, menu(choices, base.version, go, { id: "base" })),
    columnNotices(base, version, shared),
    headline(base, version, shifts, turns),
    el(
      "div.split",
      el(
        "div.stack",
        shifts ? meansCard(base, version, shifts) : absent("Means", "centred"),
        turns
          ? subspaceCard(base, version, turns, to.components.length)
          : absent("Subspace", "linear"),
      ),
      el(
        "div.stack",
        card(
          { title: "Side by side", hint: "Options are listed where they differ." },
          sideBySide(both),
        ),
      ),
    ),
    curl(...both.map((each) => ({ path: `${versionPath(each)}/parameters` }))),
  ];
}

const degrees = (angle) => `${angle.toFixed(1)}°`;
const shiftText = (base, shift) =>
  base.options.standardize ? `${signed(Math.round(shift * 100) / 100 + 0)} σ` : signed(shift);
const absent = (title, kind) =>
  card({ title }, el("p.muted", `This needs two ${kind} models with columns in common.`));

function columnNotices(base, version, shared) {
  return [base, version].map((each, side) => {
    const common = new Set(shared.map((positions) => positions[side]));
    const own = columnNames(each).filter((_, at) => !common.has(at));
    return (
      own.length > 0 &&
      el("p.notice.caution", `Only in v${each.version}, and not compared: ${listing(own)}.`)
    );
  });
}

function headline(base, version, shifts, turns) {
  const widest = turns?.indexOf(Math.max(...turns));
  return figures(
    shifts && {
      label: "Largest shift of a mean",
      value: shiftText(base, shifts[0].shift),
      hint: columnNames(base)[shifts[0].at],
    },
    turns && {
      label: "Largest turn",
      value: degrees(turns[widest]),
      hint: `${componentName(widest)} of v${base.version}`,
    },
    ...Object.entries(LIMITS).map(([key, label]) => {
      const [before, after] = [base.limits[key], version.limits[key]];
      return before && after
        ? {
            label,
            value: signed(after / before - 1, roundPercent),
            hint: `from ${number(before)} to ${number(after)}`,
          }
        : { label, value: "–", hint: "not set in both" };
    }),
  );
}

function meansCard(base, version, shifts) {
  const names = columnNames(base);
  const longest = Math.max(Math.abs(shifts[0].shift), 1);
  const unit = base.options.standardize
    ? `standard deviations of v${base.version}`
    : "each column's own unit";
  const columns = [
    { title: "Column", cell: ({ at }) => clipped(names[at]) },
    ...[base, version].map((each, side) => ({
      title: `v${each.version}`,
      kind: "number",
      cell: ({ from, to }) => contrast(from, to)[side],
    })),
    { title: "", kind: "number.optional", cell: ({ shift }) => bar(Math.abs(shift) / longest) },
    { title: "Shift", kind: "number", cell: ({ shift }) => shiftText(base, shift) },
  ];
  return card(
    { title: "Means", hint: `Largest shift first, in ${unit}.` },
    table(columns, shifts, { pageSize: 8, nameOf: ({ at }) => names[at] }),
  );
}

function subspaceCard(base, version, turns, spanning) {
  const leading =
    spanning < version.n_components ? `the first ${spanning} components` : "the subspace";
  const columns = [
    { title: `Component of v${base.version}`, cell: componentName },
    {
      title: "Variance",
      kind: "number",
      cell: (at) => roundPercent(base.explained_variance_ratio[at]),
    },
    { title: "", kind: "number.optional", cell: (at) => bar(turns[at] / RIGHT_ANGLE) },
    { title: "Angle", kind: "number", cell: (at) => degrees(turns[at]) },
  ];
  const hint = `The angle to ${leading} of v${version.version}: 0° lies within it, 90° is lost.`;
  return card({ title: "Subspace", hint }, table(columns, [...turns.keys()], { pageSize: 8 }));
}

function sideBySide(both) {
  const rows = [
    ["Training rows", (each) => count(each.n_samples)],
    ["Columns", (each) => count(each.n_features)],
    ["Components", (each) => count(each.n_components)],
    ["Variance kept", (each) => roundPercent(keptVariance(each))],
    ...Object.entries(LIMITS).map(([key, label]) => [
      label,
      ({ limits }) => (key in limits ? number(limits[key]) : "–"),
    ]),
    ...Object.keys(both[0].options)
      .map((key) => [el("code", key), ({ options }) => String(options[key] ?? "") || "–"])
      .filter(([, read]) => read(both[0]) !== read(both[1])),
  ];
  const columns = both.map((each) => ({
    title: `v${each.version}`,
    kind: "number",
    cell: ([, read]) => clipped(read(each)),
  }));
  return table([{ title: "", cell: ([label]) => label }, ...columns], rows, {
    pageSize: rows.length,
  });
}
