"""The reconstruction error and T² that normal rows get from components that never saw them."""

import math

import numpy as np

from pcaserve.pca.arrays import Floats, Integers
from pcaserve.pca.learning.estimation import FOLDS
from pcaserve.pca.projection import Projection
from pcaserve.pca.summary import Summary

# The covariance resolves no variance under this share of its largest.
_RESOLUTION = 1e-13
# A component that rests on the held-out rows alone keeps this share of its variance.
_LEAST_KEPT_VARIANCE = 0.1


def held_out_distances(
    projection: Projection, summary: Summary, rows: Floats, regimes: list[Integers]
) -> tuple[Integers, Floats, Floats]:
    """Take each fold of the regimes' complete `rows` out of the summary, and solve again.

    Every fold has a stretch of each regime. The scale stays that of all rows. Gives the rows in
    the order in which they were held out, their errors and their T².
    """
    members = np.concatenate(regimes)
    k, rank = projection.n_components, projection.rank
    variances = projection.explained_variance[:rank]
    if variances[-1] < _RESOLUTION * variances[0]:
        return members, *projection.distances(rows[members])
    scatter, z = _coordinates(projection, summary, rows)
    count = min(FOLDS, math.ceil(FOLDS * len(members) / summary.count))
    folds = [
        np.concatenate([np.array_split(each, count)[i] for each in regimes]) for i in range(count)
    ]
    errors, t2 = [], []
    for fold in filter(len, folds):
        held = z[fold]
        remaining, total = max(summary.count - len(held), 1.0), held.sum(axis=0)
        values, vectors = np.linalg.eigh(
            scatter - held.T @ held - np.outer(total, total) / remaining
        )
        squares = ((held + total / remaining) @ vectors)[:, ::-1] ** 2
        kept = values[::-1][:rank] / max(remaining - 1, 1)
        t2.append(squares[:, :rank] @ (1 / np.maximum(kept, _LEAST_KEPT_VARIANCE * variances)))
        spanned = min(rank, np.count_nonzero(values > _RESOLUTION * values[-1]))
        errors.append(squares[:, spanned:].sum(axis=1) * (k < projection.n_features))
    return np.concatenate(folds), np.concatenate(errors), np.concatenate(t2)


def _coordinates(projection: Projection, summary: Summary, rows: Floats) -> tuple[Floats, Floats]:
    """The scatter and the rows in scaled units. Wide data is turned onto the span of its rows."""
    z = rows - projection.mean
    z /= projection.scale
    if len(summary.spread) >= projection.n_features:
        return summary.scatter() / projection.scale / projection.scale[:, None], z
    factor = summary.spread / projection.scale
    values, vectors = np.linalg.eigh(factor @ factor.T)
    real = values > _RESOLUTION * values[-1]
    return np.diag(values[real]), z @ factor.T @ (vectors[:, real] / np.sqrt(values[real]))
