// How far one version has moved from another, from their parameters.

// What is left of a unit vector below this length is round-off, not a new direction.
const NEGLIGIBLE = 1e-8;

/** `[position in a, position in b]` for each column of both, matched as the service does. */
export function sharedColumns(a, b) {
  if (!a.columns || !b.columns) {
    return a.n_features === b.n_features
      ? Array.from({ length: a.n_features }, (_, at) => [at, at])
      : [];
  }
  const fold = (name) => name.normalize().trim().replace(/\s+/g, " ").toLowerCase();
  const places = new Map(b.columns.map((name, at) => [fold(name), at]));
  return a.columns
    .map((name, at) => [at, places.get(fold(name))])
    .filter(([, at]) => at !== undefined);
}

/** Each shared column's two means, and their difference in a's scaled units; largest first. */
export function meanShifts(a, b, shared) {
  return shared
    .map(([i, j]) => ({
      at: i,
      from: a.mean[i],
      to: b.mean[j],
      shift: (b.mean[j] - a.mean[i]) / a.scale[i],
    }))
    .sort((one, other) => Math.abs(other.shift) - Math.abs(one.shift));
}

/**
 * The angle in degrees between each of a's components and the subspace that b's span. Signs,
 * order and rotation within that subspace do not count. Both are taken in a's scaled units.
 */
export function angles(a, b, shared) {
  const basis = [];
  for (const component of b.components) {
    const rest = outside(
      basis,
      shared.map(([i, j]) => (component[j] * b.scale[j]) / a.scale[i]),
    );
    if (length(rest) > NEGLIGIBLE) basis.push(unit(rest));
  }
  return a.components.map((component) => {
    const sine = length(
      outside(
        basis,
        shared.map(([i]) => component[i]),
      ),
    );
    return (Math.asin(Math.min(sine, 1)) * 180) / Math.PI;
  });
}

/** The part of the direction, taken at unit length, that the orthonormal basis does not span. */
function outside(basis, direction) {
  const rest = unit(direction);
  for (const axis of basis) {
    const along = dot(axis, rest);
    for (let at = 0; at < rest.length; at++) rest[at] -= along * axis[at];
  }
  return rest;
}

const dot = (one, other) => one.reduce((sum, value, at) => sum + value * other[at], 0);
const length = (vector) => Math.sqrt(dot(vector, vector));

function unit(vector) {
  const size = length(vector) || 1;
  return vector.map((value) => value / size);
}
