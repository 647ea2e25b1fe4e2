// Each component's share of the variance, their running sum, and the number that was kept.

import { chart } from "./chart.js";

const LEAST_SHOWN = 12;
const MOST_MARKERS = 40;

export function screeChart(version, { spectrum, total_variance }) {
  const kept = version.n_components;
  const known =
    spectrum && total_variance
      ? spectrum.map((value) => value / total_variance)
      : version.explained_variance_ratio;
  const shares = known.slice(0, Math.max(LEAST_SHOWN, 2 * kept));
  const x = shares.map((_, at) => at + 1);
  let sum = 0;
  const sums = shares.map((share) => (sum += share));

  return chart(`Scree plot, with ${kept} of the components kept`, (colours) => {
    const bars = (name, color, from, to) => ({
      type: "bar",
      name,
      x: x.slice(from, to),
      y: shares.slice(from, to),
      marker: { color },
      hovertemplate: "PC%{x}: %{y:.2%}<extra></extra>",
    });
    const cumulative = {
      name: "Cumulative",
      x,
      y: sums,
      mode: x.length > MOST_MARKERS ? "lines" : "lines+markers",
      line: { color: colours.text, width: 1.5 },
      marker: { size: 5 },
      hovertemplate: "Up to PC%{x}: %{y:.2%}<extra></extra>",
    };
    const cut = {
      type: "line",
      x0: kept + 0.5,
      x1: kept + 0.5,
      yref: "paper",
      y0: 0,
      y1: 1,
      line: { color: colours.accent, width: 1, dash: "4px,3px" },
    };
    const cutLabel = {
      text: `k = ${kept}`,
      x: kept + 0.5,
      yref: "paper",
      y: 0.5,
      showarrow: false,
      xanchor: "left",
      xshift: 3,
      font: { color: colours.accent, weight: 600 },
    };
    return {
      data: [
        bars("Kept", colours.accent, 0, kept),
        bars("Left out", colours.edge, kept),
        cumulative,
      ],
      layout: {
        showlegend: true,
        barmode: "overlay",
        bargap: x.length > MOST_MARKERS ? 0 : 0.3,
        shapes: [cut],
        annotations: [cutLabel],
        xaxis: {
          title: { text: "Component" },
          fixedrange: true,
          dtick: x.length <= LEAST_SHOWN ? 1 : undefined,
        },
        yaxis: {
          title: { text: "Share of variance" },
          fixedrange: true,
          tickformat: ".0%",
          range: [0, 1.04],
        },
      },
    };
  });
}
