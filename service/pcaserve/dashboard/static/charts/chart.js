// A Plotly chart as an element that follows its size and the colour scheme.

import { addressOf } from "../service/api.js";
import { el, fill } from "../ui/dom.js";
import { problem } from "../ui/parts.js";

const COLOURS = ["surface", "sunken", "line", "edge", "text", "muted", "accent", "alarm"];
const CONFIG = { displayModeBar: false, showTips: false, doubleClick: "reset" };
const LABEL_LENGTH = 18;
const darkScheme = matchMedia("(prefers-color-scheme: dark)");
let library;

/** Plotly reads tags in every label, so users' text must pass through here. */
export const plain = (text) =>
  String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

export const shortLabel = (text) =>
  plain(text.length > LABEL_LENGTH ? `${text.slice(0, LABEL_LENGTH - 1)}…` : text);
export const componentName = (at) => `PC${at + 1}`;

/**
 * `figure(colours, width)` gives Plotly's `{ data, layout }`, and is called again by `draw()`.
 * `listeners` are keyed by Plotly's event names.
 */
export function chart(label, figure, listeners = {}) {
  return Object.assign(el("plotly-chart", { role: "img", "aria-label": label }), {
    figure,
    listeners,
  });
}

/** The library is large, so the first view that may need it loads it. */
export function loadLibrary() {
  library ??= new Promise((onload, reject) => {
    const onerror = () => reject(new Error("The chart library did not load. Reload the page."));
    document.head.append(
      el("script", { src: addressOf({ path: "/static/plotly.min.js" }), onload, onerror }),
    );
  });
  return library;
}

class Chart extends HTMLElement {
  #plot = el("div");
  #resizes = new ResizeObserver(() => this.draw());

  connectedCallback() {
    this.append(this.#plot);
    this.#resizes.observe(this);
    darkScheme.addEventListener("change", this.draw);
  }

  disconnectedCallback() {
    this.#resizes.disconnect();
    darkScheme.removeEventListener("change", this.draw);
    window.Plotly?.purge(this.#plot);
  }

  draw = async () => {
    try {
      await loadLibrary();
    } catch (error) {
      return fill(this, problem(error));
    }
    await new Promise((resolve) => setTimeout(resolve)); // lets the page respond between charts
    if (!this.isConnected) return;
    const style = getComputedStyle(this);
    const colours = Object.fromEntries(
      COLOURS.map((name) => [name, style.getPropertyValue(`--${name}`)]),
    );
    const { clientWidth: width, clientHeight: height } = this;
    const { data, layout } = this.figure(colours, width);
    const isNew = !this.#plot.on;
    Plotly.react(
      this.#plot,
      data,
      { width, height, template: theme(colours, style.fontFamily), ...layout },
      CONFIG,
    );
    if (isNew)
      for (const [name, listener] of Object.entries(this.listeners)) this.#plot.on(name, listener);
  };
}

function theme(colours, family) {
  const axis = {
    automargin: true,
    gridcolor: colours.line,
    linecolor: colours.edge,
    zerolinecolor: colours.edge,
    ticklabelstandoff: 4,
    exponentformat: "e", // superscripts would need inline styles
    minexponent: 6,
    separatethousands: true,
    title: { standoff: 10, font: { size: 12 } },
  };
  return {
    layout: {
      font: { family, size: 12, color: colours.muted },
      paper_bgcolor: colours.surface,
      plot_bgcolor: colours.surface,
      // Plotly draws everything again whenever it has to widen a margin.
      margin: { t: 40, r: 16, b: 54, l: 62 },
      xaxis: axis,
      yaxis: axis,
      showlegend: false,
      legend: {
        orientation: "h",
        x: 0,
        y: 1.02,
        yanchor: "bottom",
        itemclick: false,
        itemdoubleclick: false,
      },
      hoverlabel: {
        bgcolor: colours.surface,
        bordercolor: colours.edge,
        font: { family, color: colours.text },
      },
      // On a touch screen, a drag must scroll the page.
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    },
  };
}

customElements.define("plotly-chart", Chart);
