// A statistic row by row, with its limit, the flagged rows and the chosen one.

import { count, number } from "../ui/format.js";
import { chart, plain } from "./chart.js";

// More points than this cannot be told apart, and SVG slows down with them.
const BUCKETS = 500;
// Past this multiple of the limit, a linear axis would flatten everything near the limit.
const LOG_SCALE_FROM = 30;

/**
 * `view` is `{ statistic: { name, values, limit }, flags, chosen, labelOf(row) }`. It is read anew
 * by each `draw()`.
 */
export function controlChart(view, onchoose) {
  const total = view.statistic.values.length;
  const whole = [0.5 - total / 200, total * 1.005 + 0.5];
  let range = whole;

  function figure(colours) {
    const {
      statistic: { name, values, limit },
      flags,
      chosen,
    } = view;
    const from = Math.max(0, Math.floor(range[0]) - 2);
    const { outline, flagged } = thinned(
      values,
      flags,
      from,
      Math.min(total, Math.ceil(range[1]) + 1),
    );
    const trace = (rows) => ({
      x: rows.map((row) => row + 1),
      y: rows.map((row) => values[row]),
      text: rows.map((row) =>
        [`Row ${count(row + 1)}`, view.labelOf(row), number(values[row])]
          .filter(Boolean)
          .map(plain)
          .join("<br>"),
      ),
      hovertemplate: "%{text}<extra></extra>",
    });
    const isLog = Boolean(limit) && outline.some((row) => values[row] > LOG_SCALE_FROM * limit);
    return {
      data: [
        {
          ...trace(outline),
          name,
          mode: outline.length > 1 ? "lines" : "markers",
          line: { color: colours.accent, width: 1.25 },
        },
        {
          ...trace(flagged),
          name: "Flagged",
          mode: "markers",
          marker: { color: colours.alarm, size: outline.length > BUCKETS ? 4 : 5.5 },
        },
        limit && {
          name: `Limit ${number(limit)}`,
          x: whole,
          y: [limit, limit],
          mode: "lines",
          hoverinfo: "skip",
          line: { color: colours.text, width: 1.25, dash: "5px,4px" },
        },
        chosen !== null && {
          ...trace([chosen]),
          mode: "markers",
          showlegend: false,
          cliponaxis: false,
          marker: { symbol: "circle-open", size: 14, color: colours.text, line: { width: 2 } },
        },
      ].filter(Boolean),
      layout: {
        showlegend: true,
        hoverdistance: -1,
        xaxis: {
          title: { text: "Row" },
          range: [...range],
          showgrid: false,
          zeroline: false,
          showline: true,
          tickformat: ",~f",
          dtick: range[1] - range[0] < 10 ? 1 : undefined,
        },
        yaxis: isLog
          ? {
              title: { text: `${name} (log scale)` },
              type: "log",
              dtick: 1,
              tickformat: ",~g",
              fixedrange: true,
            }
          : { title: { text: name }, rangemode: "tozero", zeroline: false, fixedrange: true },
      },
    };
  }

  function zoomTo(next) {
    range = next;
    node.draw();
  }

  const node = chart("Control chart", figure, {
    plotly_click: ({ points }) => onchoose(points[0].x - 1),
    plotly_doubleclick: () => zoomTo(whole),
    plotly_relayout: (change) =>
      "xaxis.range[0]" in change && zoomTo([change["xaxis.range[0]"], change["xaxis.range[1]"]]),
  });
  return node;
}

/** Of each bucket of rows, the lowest and the highest, and the highest flagged: no spike is lost. */
function thinned(values, flags, from, to) {
  const size = Math.ceil((to - from) / BUCKETS);
  const outline = [];
  const flagged = [];
  for (let start = from; start < to; start += size) {
    let [low, high, worst] = [start, start, null];
    for (let row = start; row < Math.min(start + size, to); row++) {
      if (values[row] < values[low]) low = row;
      if (values[row] > values[high]) high = row;
      if (flags?.[row] && (worst === null || values[row] > values[worst])) worst = row;
    }
    outline.push(...new Set([Math.min(low, high), Math.max(low, high)]));
    if (worst !== null) flagged.push(worst);
  }
  return { outline, flagged };
}
