// Scored rows on a t-SNE or UMAP map.

import { count } from "../ui/format.js";
import { chart } from "./chart.js";

// For each of the normal and the flagged rows; SVG slows down beyond it.
const MOST_DOTS = 2500;

export function mapChart(coordinates, flags, onchoose) {
  const dots = (name, color, isFlagged) => {
    const all = [...coordinates.keys()].filter((row) => Boolean(flags?.[row]) === isFlagged);
    const step = Math.ceil(all.length / MOST_DOTS);
    const rows = all.filter((_, at) => at % step === 0);
    return {
      name: step > 1 ? `${name} (1 in ${count(step)})` : name,
      mode: "markers",
      marker: { color, size: 6, opacity: 0.7 },
      x: rows.map((row) => coordinates[row][0]),
      y: rows.map((row) => coordinates[row][1]),
      customdata: rows,
      text: rows.map((row) => count(row + 1)),
      hovertemplate: "Row %{text}<extra></extra>",
    };
  };
  const figure = (colours) => ({
    data: [
      dots(flags ? "Normal" : "Rows", colours.accent, false),
      dots("Flagged", colours.alarm, true),
    ],
    layout: {
      showlegend: true,
      margin: { l: 0, r: 0, b: 0 },
      xaxis: { visible: false },
      yaxis: { visible: false },
    },
  });
  return chart("Map of the rows", figure, {
    plotly_click: ({ points }) => onchoose(points[0].customdata),
  });
}
