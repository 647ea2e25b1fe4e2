// Drop a file, see how it would be read, choose the options, and fit.

import { sampleFile, send } from "../../service/api.js";
import { modelPath, pageOf } from "../../service/model.js";
import { curl } from "../../ui/curl.js";
import { el, fill } from "../../ui/dom.js";
import { dropZone } from "../../ui/drop.js";
import { card, field } from "../../ui/parts.js";
import { task } from "../../ui/task.js";
import { optionFields, READING_OPTIONS } from "./options.js";
import { previewCard } from "./preview.js";

const NAME_PATTERN = "[A-Za-z0-9][A-Za-z0-9._\\-]{0,63}";

export async function fitView({ query, signal }) {
  let file;
  const unticked = new Set();
  const name = el("input", {
    required: true,
    pattern: NAME_PATTERN,
    value: query.get("model"),
    spellcheck: "false",
  });
  const options = optionFields();
  const reading = task(signal);
  // Not tied to the view: a fit goes on when the user looks at something else meanwhile.
  const fitting = task();
  const commands = curl();
  const preview = el("div.stack");
  const submit = el("button.primary", "Fit");
  const form = el(
    "form.stack",
    { onsubmit: fit, oninput: showCommand, onchange: readAgain },
    field(
      "Model name",
      name,
      "Letters, digits, dots, dashes. An existing name gets a new version.",
    ),
    options.node,
    el("div.row", submit),
    fitting.node,
    commands,
  );
  const steps = el(
    "div.split.wide-first",
    { hidden: true },
    el("div.stack", reading.node, preview),
    card({ title: "Options" }, form),
  );
  const drop = dropZone("Drop a file of normal rows", choose);

  function choose(chosen) {
    if (!name.value || name.value === (file && nameFor(file))) name.value = nameFor(chosen);
    file = chosen;
    unticked.clear();
    steps.hidden = false;
    read();
  }

  function read() {
    const query = [
      ["dry_run", true],
      ...options.query().filter(([option]) => READING_OPTIONS.includes(option)),
    ];
    fill(preview);
    showCommand();
    reading.run("Reading the file", async (watch) => {
      const report = await send(
        { path: `${modelPath(nameFor(file))}/versions`, query, file },
        watch,
      );
      fill(preview, previewCard(report, unticked, showCommand));
    });
  }

  function readAgain({ target }) {
    if (READING_OPTIONS.includes(target.name)) read();
  }

  function fitCall() {
    const excluded = [...unticked].map((column) => ["exclude", column]);
    return {
      path: `${modelPath(name.value)}/versions`,
      query: [...options.query(), ...excluded],
      file,
    };
  }

  function showCommand() {
    commands.update(fitCall());
  }

  async function fit(event) {
    event.preventDefault();
    submit.disabled = true;
    await fitting.run("Fitting", async (watch) => {
      const made = await send({ ...fitCall(), job: true }, watch);
      if (!signal.aborted) location.hash = pageOf(made);
    });
    submit.disabled = false;
  }

  if (query.has("sample")) drop.take(await sampleFile("pump.csv"));
  return el(
    "div.stack",
    el("div", el("h1", "Fit a model"), el("p.hint", "Nothing is stored until you press Fit.")),
    drop.node,
    steps,
  );
}

/** A valid model name that resembles the file's. */
function nameFor(file) {
  return (
    file.name
      .split(".")[0]
      .replace(/[^\w-]+/g, "-")
      .replace(/^[_-]+|-+$/g, "")
      .slice(0, 64) || "model"
  );
}
