// Slow work, shown in place: its progress, a way to cancel it, and its error.

import { el, fill } from "./dom.js";
import { button, problem } from "./parts.js";

/**
 * `run(label, work)` ends the run before it, and calls `work({ signal, onprogress })`, which is
 * what `send` takes. `stop()` ends the run; so does the view's `signal`.
 */
export function task(viewSignal) {
  const node = el("div.stack");
  let current;

  function stop() {
    current?.abort();
    fill(node);
  }

  async function run(label, work) {
    stop();
    const { signal } = (current = new AbortController());
    const text = el("span.muted", label);
    const meter = el("progress", { "aria-label": label });
    const onprogress = (share, stage = label) => {
      fill(text, stage);
      if (share) meter.value = share;
      else meter.removeAttribute("value");
    };
    fill(node, el("div.row", { role: "status" }, text, meter, button("Cancel", stop, "link")));
    try {
      await work({ signal, onprogress });
      if (!signal.aborted) fill(node);
    } catch (error) {
      if (!signal.aborted) fill(node, problem(error));
    }
  }

  viewSignal?.addEventListener("abort", stop);
  return { node, run, stop };
}
