// A t-SNE or UMAP map of a scored file, made on request.

import { mapChart } from "../../charts/map.js";
import { send } from "../../service/api.js";
import { versionPath } from "../../service/model.js";
import { curl } from "../../ui/curl.js";
import { el, fill } from "../../ui/dom.js";
import { button, card } from "../../ui/parts.js";
import { task } from "../../ui/task.js";

const METHODS = { tsne: "t-SNE", umap: "UMAP" };

export function mapCard({ version, file, scored, signal }, choose) {
  const mapping = task(signal);
  const map = el("div.stack", el("p.blank-chart.hint", "Choose a method to draw the map."));

  function draw(method) {
    const call = {
      path: `${versionPath(version)}/map`,
      query: [["method", method]],
      file,
      job: true,
    };
    fill(map);
    mapping.run(`Drawing the ${METHODS[method]} map`, async (watch) => {
      const { coordinates } = await send(call, watch);
      watch.signal.throwIfAborted();
      fill(map, mapChart(coordinates, scored.anomaly, choose), curl(call));
    });
  }

  const tools = Object.entries(METHODS).map(([method, name]) =>
    button(`Draw ${name}`, () => draw(method)),
  );
  const hint = "Rows with like scores lie together.";
  return card({ title: "Map", hint, tools }, mapping.node, map);
}
