// Training rows on two components, with the T² ellipse and the columns as arrows.

import { el } from "../ui/dom.js";
import { count, roundPercent } from "../ui/format.js";
import { card, menu } from "../ui/parts.js";
import { chart, componentName, shortLabel } from "./chart.js";

const MOST_ARROWS = 8;
const ELLIPSE_STEPS = 120;
// The longest arrow, and the room that a label needs, as shares of the plot's half-height.
const ARROW_REACH = 0.85;
const LABEL_HEIGHT = 0.12;
const LABEL_WIDTH = 0.6;

export function biplotCard(version, sample, components, names) {
  const title = "Scores";
  if (!sample) return card({ title }, el("p.muted", "Only a write key may see the training rows."));
  if (!sample.scores.length)
    return card({ title }, el("p.muted", "This version keeps no training rows."));
  const available = sample.scores[0].length;
  const axes = available > 1 ? [0, 1] : [0];
  // After an update or a calibration, the suspects are rows of another upload than the sample's.
  const suspects = new Set(version.origin === "fit" ? version.data.suspect_rows : []);
  const axisTitle = (at) => ({
    text: `${componentName(at)} (${roundPercent(version.explained_variance_ratio[at])})`,
  });
  // T² is the sum of each score squared over its variance, which whitening makes 1.
  const radius = (at) =>
    Math.sqrt(version.limits.t2 * (version.options.whiten ? 1 : version.explained_variance[at]));

  function figure(colours) {
    const [across, up] = available > 1 ? axes : [null, 0];
    const dots = (name, color, isSuspect) => {
      const shown = [...sample.rows.keys()].filter(
        (at) => suspects.has(sample.rows[at]) === isSuspect,
      );
      return {
        name,
        mode: "markers",
        marker: { color, size: 4.5, opacity: isSuspect ? 0.9 : 0.4 },
        x: shown.map((at) => (across === null ? sample.rows[at] + 1 : sample.scores[at][across])),
        y: shown.map((at) => sample.scores[at][up]),
        text: shown.map((at) => count(sample.rows[at] + 1)),
        hovertemplate: "Row %{text}<extra></extra>",
      };
    };
    const data = [
      dots("Training rows", colours.accent, false),
      dots("Suspect", colours.alarm, true),
    ];
    if (version.limits.t2) {
      const outline =
        across === null
          ? band(sample.rows.at(-1) + 1, radius(up))
          : ellipse(radius(across), radius(up));
      const line = { color: colours.alarm, width: 1.25, dash: "5px,4px" };
      data.push({ name: "T² limit", mode: "lines", line, hoverinfo: "skip", ...outline });
    }
    const hasArrows = across !== null && components?.[Math.max(across, up)];
    return {
      data,
      layout: {
        showlegend: true,
        annotations: hasArrows
          ? arrows(components[across], components[up], names, data, colours)
          : [],
        xaxis: { title: across === null ? { text: "Row" } : axisTitle(across), showgrid: false },
        yaxis: { title: axisTitle(up), showgrid: false },
      },
    };
  }

  const plot = chart("Scores of the training rows", figure);
  const choices = Array.from({ length: available }, (_, at) => [at, componentName(at)]);
  const picker = (side, label) =>
    menu(
      choices,
      axes[side],
      (at) => {
        axes[side] = at;
        plot.draw();
      },
      { "aria-label": label },
    );
  const tools = available > 1 && [
    picker(0, "Horizontal component"),
    picker(1, "Vertical component"),
  ];
  const hint =
    components && available > 1
      ? "Arrows show the heaviest columns."
      : "A sample of the training rows.";
  return card({ title, hint, tools }, plot);
}

function ellipse(width, height) {
  const turns = Array.from(
    { length: ELLIPSE_STEPS + 1 },
    (_, at) => (2 * Math.PI * at) / ELLIPSE_STEPS,
  );
  return {
    x: turns.map((turn) => width * Math.cos(turn)),
    y: turns.map((turn) => height * Math.sin(turn)),
  };
}

const band = (rows, height) => ({
  x: [1, rows, null, 1, rows],
  y: [height, height, null, -height, -height],
});

/** The heaviest columns' loadings, all stretched by one factor so that they fit the traces. */
function arrows(across, up, names, traces, colours) {
  const extent = (axis) => Math.max(...traces.flatMap((trace) => trace[axis]).map(Math.abs)) || 1;
  const [width, height] = [extent("x"), extent("y")];
  const heaviest = names
    .map((name, at) => ({ name, x: across[at], y: up[at] }))
    .filter(({ x, y }) => x || y)
    .sort((a, b) => Math.hypot(b.x, b.y) - Math.hypot(a.x, a.y))
    .slice(0, MOST_ARROWS);
  const stretch =
    ARROW_REACH /
    Math.max(...heaviest.map(({ x, y }) => Math.max(Math.abs(x) / width, Math.abs(y) / height)));
  const placed = [];

  return heaviest
    .sort((a, b) => b.y - a.y)
    .flatMap((column) => {
      const [x, y] = [column.x * stretch, column.y * stretch];
      // From the top down, a label that would cover an earlier one moves below it.
      const neighbours = placed.filter(
        (other) => Math.abs(other.x - x) < LABEL_WIDTH * width && other.x < 0 === x < 0,
      );
      const label = {
        x,
        y: Math.min(y, ...neighbours.map((other) => other.y - LABEL_HEIGHT * height)),
      };
      placed.push(label);
      return [
        {
          x,
          y,
          ax: 0,
          ay: 0,
          axref: "x",
          ayref: "y",
          text: "",
          arrowhead: 2,
          arrowwidth: 1.2,
          arrowcolor: colours.text,
        },
        {
          ...label,
          text: shortLabel(column.name),
          showarrow: false,
          xanchor: x < 0 ? "right" : "left",
          xshift: Math.sign(x) * 2,
          font: { color: colours.text },
          bgcolor: `${colours.surface}cc`,
          borderpad: 0,
        },
      ];
    });
}
