"""The reconstruction error and T² that normal rows get from components that never saw them."""

import math
from dataclasses import replace

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from pcaserve.pca.arrays import Floats, Integers
from pcaserve.pca.learning.estimation import FOLDS, column_means, own_scale
from pcaserve.pca.projection import Projection
from pcaserve.pca.solvers.lanczos import Lanczos
from pcaserve.pca.summary import Summary

# The covariance resolves no variance under this share of its largest.
_RESOLUTION = 1e-13
# A component that rests on the held-out rows alone keeps this share of its variance.
_LEAST_KEPT_VARIANCE = 0.1
# Up to this share of the eigenvectors, finding only those is faster than finding all.
_FEW_VECTORS = 0.12
# From this width iterating is faster still, to a residual far below a limit's own uncertainty.
_ITERATED_COLUMNS, _RESIDUAL = 400, 1e-6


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
    if len(summary.spread) >= projection.n_features:
        summary = replace(summary, spread=summary.scatter(), is_factor=False)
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
    scatter -= z.T @ z
    scatter -= np.outer(remaining * shift, shift)
    values, vectors = _leading(scatter, min(projection.rank, len(scatter)))
    z += shift
    scores = z @ vectors

    floor = _LEAST_KEPT_VARIANCE * projection.explained_variance[: len(values)]
    t2 = scores**2 @ (1 / np.maximum(values / max(remaining - 1, 1), floor))
    if projection.n_components == projection.n_features:
        return np.zeros(len(z)), t2
    z -= scores @ (vectors * (values > _RESOLUTION * values[0])).T
    return np.vecdot(z, z), t2


def _leading(scatter: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues, descending, and their vectors as columns."""
    d = len(scatter)
    few = count < _FEW_VECTORS * d
    if few and d >= _ITERATED_COLUMNS:
        solver = Lanczos(lambda rows: rows @ scatter, d, 4, lambda found: _RESIDUAL * found, d // 2)
        if iterated := solver.leading_pairs(count, seed=0):
            return iterated[0], iterated[1].T
    if few:
        pairs = linalg.eigh(scatter, subset_by_index=(d - count, d - 1), check_finite=False)
    else:
        pairs = np.linalg.eigh(scatter)
    values, vectors = (np.asarray(each, float)[..., ::-1][..., :count] for each in pairs)
    return values, vectors.copy()


def _coordinates(
    summary: Summary, scale: Floats, rows: Floats, shift: Floats
) -> tuple[Floats, Floats, Floats]:
    """The scatter, the rows and the shift in scaled units. Wide data is turned onto its span."""
    rows /= scale
    if not summary.is_factor:
        return summary.spread / np.outer(scale, scale), rows, shift / scale
    factor = summary.spread / scale
    gram = factor @ factor.T
    # With pivoting, the first rows of the factor span all: their triangle makes them orthonormal.
    lower, order, rank, _ = lapack.dpstrf(gram, tol=_RESOLUTION * gram.diagonal().max(), lower=True)
    spread = np.tril(lower[:, :rank])
    products = np.column_stack([factor @ rows.T, factor @ (shift / scale)])[order[:rank] - 1]
    turned = linalg.solve_triangular(spread[:rank], products, lower=True, check_finite=False).T
    return spread.T @ spread, turned[:-1], turned[-1]
