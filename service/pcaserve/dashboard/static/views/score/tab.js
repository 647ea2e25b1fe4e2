// Drop a file to score it.

import { loadLibrary } from "../../charts/chart.js";
import { sampleFile, send } from "../../service/api.js";
import { versionPath } from "../../service/model.js";
import { curl } from "../../ui/curl.js";
import { el, fill } from "../../ui/dom.js";
import { dropZone } from "../../ui/drop.js";
import { button } from "../../ui/parts.js";
import { task } from "../../ui/task.js";
import { scoreResults } from "./results.js";

// The last file and its reply, so that a look at another tab does not lose them.
let last;

export async function scoreTab(_model, version, { signal }) {
  const path = `${versionPath(version)}/score`;
  const [sample, { extras }] = await Promise.all([
    sampleFile("pump-leak.csv"),
    send({ path: "/v1" }, { signal }),
  ]);
  const sampleColumns = (await sample.text()).split("\n", 1)[0].split(",");
  const scoring = task(signal);
  const drop = dropZone("Drop a file of rows to score", score);
  const offer = (text, file) => button(text, () => drop.take(file));
  const results = el(
    "div.stack",
    el(
      "div.row",
      version.columns?.every((name) => sampleColumns.includes(name)) &&
        offer("Score the sample: a pump that starts to leak", sample),
      last?.scored.model === version.model &&
        offer("Score the last file with this version", last.file),
    ),
    curl({ path, file: { name: "rows.csv" } }),
  );
  let shown;

  function show({ file, scored }) {
    shown = new AbortController();
    const context = {
      version,
      file,
      scored,
      extras,
      signal: AbortSignal.any([signal, shown.signal]),
    };
    fill(results, scoreResults(context));
  }

  function score(file) {
    shown?.abort();
    fill(results);
    scoring.run("Scoring", async (watch) => {
      const [scored] = await Promise.all([send({ path, file }, watch), loadLibrary()]);
      watch.signal.throwIfAborted();
      show((last = { path, file, scored }));
    });
  }

  if (last?.path === path) {
    drop.show(last.file);
    show(last);
  }
  return [drop.node, scoring.node, results];
}
