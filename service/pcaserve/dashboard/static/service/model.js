// What the views need to know of a model and its versions.

import { everyItem, send } from "./api.js";

export const PRODUCTION = "production";
// Bounds a reply of components to a few megabytes, however wide the model is.
const MOST_LOADINGS = 300_000;

export const modelPath = (name) => `/v1/models/${encodeURIComponent(name)}`;
export const versionPath = ({ model, version }) => `${modelPath(model)}@${version}`;
export const pageOf = ({ model, version }, tab = "overview") =>
  `#/models/${model}@${version}/${tab}`;

/** The model's versions and events, newest first, and each alias's trail. */
export async function loadModel(name, watch) {
  const [versions, events] = await Promise.all(
    ["versions", "history"].map((list) => everyItem(`${modelPath(name)}/${list}`, watch)),
  );
  const trails = aliasTrails(events);
  const target = (alias) => trails.get(alias)?.at(-1);
  const aliasesOf = (version) => [...trails.keys()].filter((alias) => target(alias) === version);
  return {
    name,
    versions: versions.reverse(),
    events: events.reverse(),
    trails,
    target,
    aliasesOf,
  };
}

/**
 * For each alias, the versions that it has pointed to, ending in today's. A move back to the one
 * before undoes a step, so that rolling back twice goes back twice.
 */
function aliasTrails(events) {
  const trails = new Map();
  for (const { action, alias, version } of events) {
    if (action === "delete_alias") trails.delete(alias);
    if (action === "delete_version") {
      for (const [name, trail] of trails) {
        const left = trail.filter((each) => each !== version);
        trails.set(
          name,
          left.filter((each, at) => each !== left[at - 1]),
        );
      }
    }
    if (action === "set_alias") {
      const trail = trails.get(alias) ?? [];
      if (trail.at(-2) === version) trail.pop();
      else if (trail.at(-1) !== version) trail.push(version);
      trails.set(alias, trail);
    }
  }
  return trails;
}

/** The version's parameters, with at most `most` of its leading components. */
export function loadParameters(version, most, watch) {
  const affordable = Math.max(2, Math.floor(MOST_LOADINGS / version.n_features));
  const query = [["n_components", Math.min(version.n_components, most, affordable)]];
  return send({ path: `${versionPath(version)}/parameters`, query }, watch);
}

export const isKernel = ({ options }) => options.kernel !== "linear";
export const hasCauses = (version) => !isKernel(version) && !version.options.sparse;
export const keptVariance = (version) =>
  version.explained_variance_ratio.reduce((sum, share) => sum + share, 0);
