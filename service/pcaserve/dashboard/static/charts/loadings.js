// The components' weights on the columns, as a heat map.

import { el } from "../ui/dom.js";
import { number, signed } from "../ui/format.js";
import { card } from "../ui/parts.js";
import { chart, componentName, plain, shortLabel } from "./chart.js";

const ROW_PIXELS = 26;
const AXIS_PIXELS = 90;
const TICK_PIXELS = 28;
const NUMBER_PIXELS = 64;
const MOST_LABELLED_ROWS = 16;
// The colours end at this quantile, or a few large weights would leave the rest blank.
const FULL_COLOUR_QUANTILE = 0.99;

export function loadingsCard(version, components, names) {
  const sizes = Float64Array.from(components.flat(), Math.abs).sort();
  const reach = sizes[Math.floor(sizes.length * FULL_COLOUR_QUANTILE)] || sizes.at(-1);
  const labels = names.map(plain);
  const hovertext = components.map(() => labels);

  const node = chart("Heat map of the loadings", (colours, width) => {
    const step = Math.ceil(names.length / (width / TICK_PIXELS));
    const ticks = [...names.keys()].filter((at) => at % step === 0);
    const roomForNumbers =
      width / names.length > NUMBER_PIXELS && components.length <= MOST_LABELLED_ROWS;
    const heatMap = {
      type: "heatmap",
      z: components,
      y: components.map((_, at) => componentName(at)),
      hovertext,
      // With its own colour bar, or with no gap at all, Plotly sets styles that the policy forbids.
      showscale: false,
      xgap: step === 1 ? 2 : 0,
      ygap: 2,
      zmin: -reach,
      zmax: reach,
      colorscale: [
        [0, colours.alarm],
        [0.5, colours.sunken],
        [1, colours.accent],
      ],
      texttemplate: roomForNumbers ? "%{z:.2f}" : "",
      textfont: { size: 12 },
      hovertemplate: "%{hovertext}<br>%{y}: %{z:.3f}<extra></extra>",
    };
    const bare = { showgrid: false, zeroline: false, ticks: "" };
    return {
      data: [heatMap],
      layout: {
        margin: { t: 0, r: 0, b: roomForNumbers ? 30 : AXIS_PIXELS },
        xaxis: {
          ...bare,
          tickvals: ticks,
          ticktext: ticks.map((at) => shortLabel(names[at])),
          autotickangles: [0, -45],
          ticklabeloverflow: "allow",
          fixedrange: step === 1,
        },
        yaxis: { ...bare, autorange: "reversed", fixedrange: true },
      },
    };
  });
  const rows = Math.min(Math.max(components.length, 3), MOST_LABELLED_ROWS);
  node.style.height = `${rows * ROW_PIXELS + AXIS_PIXELS}px`;
  const scale = el(
    "div.row.hint",
    number(-reach, 2),
    el("span.colour-scale"),
    signed(reach, (value) => number(value, 2)),
  );
  const which =
    components.length < version.n_components
      ? `the first ${components.length} components`
      : "each component";
  return card(
    { title: "Loadings", hint: `The weight of each column in ${which}.`, tools: scale },
    node,
  );
}
