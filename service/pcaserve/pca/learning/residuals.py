"""The reconstruction error and T² that normal rows get from components that never saw them."""

import math

import numpy as np

from pcaserve.pca.arrays import Floats, Integers
from pcaserve.pca.learning.estimation import FOLDS, column_means, own_scale
from pcaserve.pca.projection import Projection
from pcaserve.pca.summary import Summary

# The covariance resolves no variance under this share of its largest.
_RESOLUTION = 1e-13
# A component that rests on the held-out rows alone keeps this share of its variance.
_LEAST_KEPT_VARIANCE = 0.1


def held_out_distances(
    projection: Projection,
    summary: Summary,
    standardize: bool,
    rows: Floats,
    regimes: list[Integers],
) -> tuple[Integers, Floats, Floats]:
    """Take each fold of the regimes' complete `rows` out of the summary, and solve again.

    Every fold has a stretch of each regime. A sample that is a small part of all rows is one fold.
    Gives the rows in the order in which they were held out, their errors and their T².
    """
    members, variances = np.concatenate(regimes), projection.explained_variance[: projection.rank]
    if variances[-1] < _RESOLUTION * variances[0]:
        return members, *projection.distances(rows[members])
    count = min(FOLDS, math.ceil(FOLDS * len(members) / summary.count))
    stretches = zip(*(np.array_split(each, count) for each in regimes), strict=True)
    folds = [fold for fold in map(np.concatenate, stretches) if len(fold)]
    errors, t2 = zip(
        *(_without(projection, summary, standardize, rows[f]) for f in folds), strict=True
    )
    return np.concatenate(folds), np.concatenate(errors), np.concatenate(t2)


def _without(
    projection: Projection, summary: Summary, standardize: bool, held: Floats
) -> tuple[Floats, Floats]:
    """The distances of `held`, which is overwritten, from the components of the other rows."""
    remaining, scale = max(summary.count - len(held), 1.0), projection.scale
    held -= projection.mean
    shift = column_means(held) * len(held) / remaining  # from the other rows' mean to that of all
    if standardize:
        left = summary.squares - np.einsum("ij,ij->j", held, held) - remaining * shift**2
        scale = scale * own_scale(left / remaining / scale**2)
    scatter, z, shift = _coordinates(summary, scale, held, shift)
    values, vectors = np.linalg.eigh(scatter - z.T @ z - remaining * np.outer(shift, shift))
    z += shift
    squares = z @ vectors[:, ::-1].copy()
    squares *= squares

    rank = min(projection.rank, len(values))
    floor = _LEAST_KEPT_VARIANCE * projection.explained_variance[:rank]
    t2 = squares[:, :rank] @ (1 / np.maximum(values[::-1][:rank] / max(remaining - 1, 1), floor))
    if projection.n_components == projection.n_features:
        return np.zeros(len(z)), t2
    spanned = min(rank, np.count_nonzero(values > _RESOLUTION * values[-1]))
    return squares @ (np.arange(len(values)) >= spanned), t2


def _coordinates(
    summary: Summary, scale: Floats, rows: Floats, shift: Floats
) -> tuple[Floats, Floats, Floats]:
    """The scatter, the rows and the shift in scaled units. Wide data is turned onto its span."""
    rows /= scale
    if len(summary.spread) >= len(scale):
        return summary.scatter() / scale / scale[:, None], rows, shift / scale
    factor = summary.spread / scale
    values, vectors = np.linalg.eigh(factor @ factor.T)
    real = values > _RESOLUTION * values[-1]
    turn = vectors[:, real] / np.sqrt(values[real])
    return np.diag(values[real]), rows @ factor.T @ turn, factor @ (shift / scale) @ turn
