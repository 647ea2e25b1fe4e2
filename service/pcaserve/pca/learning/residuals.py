"""The reconstruction error and T² that normal rows get from components that never saw them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from pcaserve.pca.arrays import Floats, Integers, column_means, column_squares
from pcaserve.pca.learning.estimation import FOLDS
from pcaserve.pca.learning.spectra import own_scale
from pcaserve.pca.parallel import in_parallel
from pcaserve.pca.projection import Projection
from pcaserve.pca.solvers.lanczos import Lanczos
from pcaserve.pca.summary import Summary

# The covariance resolves no variance under this share of its largest.
_RESOLUTION = 1e-13
# A component that rests on the held-out rows alone keeps this share of its variance.
_LEAST_KEPT_VARIANCE = 0.1
# Up to this share of the eigenvectors, finding only those is faster than finding all.
_FEW_VECTORS = 0.12
# From this size iterating is faster still, within this many products for each row of the matrix.
_ITERATED_SIZE, _PRODUCTS_PER_ROW = 200, 0.25
# It ends where limits are within about this share, far below their own uncertainty. They can differ
# more where the last axis nearly ties with the next, but then either axis is as good.
_ACCURACY = 3e-3

_Distances: TypeAlias = tuple[Floats, Floats]  # errors and T²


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
    whole = _Whole(projection, summary, standardize)

    def iterate(fold: Integers) -> _Distances | None:
        return _Without(whole, rows[fold]).by_iteration()

    found: list[_Distances | None] = [None] * len(folds)
    # If the first fold does not converge, the others would be as slow to.
    if whole.suits_iteration and (first := iterate(folds[0])):
        found = [first, *in_parallel(iterate, folds[1:], 2 * len(folds[0]) * rows.shape[1])]
    solved = [
        distances or _Without(whole, rows[fold]).by_solving()
        for distances, fold in zip(found, folds, strict=True)
    ]
    errors, t2 = zip(*solved, strict=True)
    return np.concatenate(folds), np.concatenate(errors), np.concatenate(t2)


@dataclass(frozen=True)
class _Whole:
    projection: Projection
    summary: Summary
    standardize: bool

    @property
    def size(self) -> int:
        return int(min(self.summary.spread.shape))

    @property
    def suits_iteration(self) -> bool:
        return self.size >= _ITERATED_SIZE and self.projection.rank < _FEW_VECTORS * self.size

    @cached_property
    def scatter(self) -> Floats:
        return self.summary.scatter()


class _Without:
    """The scatter of all rows but those `held`, which are overwritten, in the others' own units."""

    def __init__(self, whole: _Whole, held: Floats) -> None:
        projection, summary = whole.projection, whole.summary
        self._whole, self._count = whole, max(summary.count - len(held), 1.0)
        held -= projection.mean
        shift = column_means(held) * len(held) / self._count  # from the others' mean to that of all
        self._scale = projection.scale
        if whole.standardize:
            left = summary.squares - column_squares(held) - self._count * shift**2
            self._scale = self._scale * own_scale(left / self._count / self._scale**2)
        held /= self._scale
        self._z, self._shift = held, shift / self._scale

    def by_solving(self) -> _Distances:
        scatter, z, shift = self._coordinates()
        scatter -= z.T @ z
        scatter -= np.outer(self._count * shift, shift)
        pairs = _leading(scatter, min(self._whole.projection.rank, len(scatter)))
        return self._distances(z, shift, *pairs)

    def by_iteration(self) -> _Distances | None:
        """From the components of all rows, whose product with the whole scatter is known."""
        projection, summary = self._whole.projection, self._whole.summary
        k = projection.rank
        # In shares of the whole, as the squared lengths of products could leave float64.
        total = projection.total_variance * (summary.count - 1)
        shares = projection.explained_variance_ratio[:k, None]
        axes, gain = projection.components[:k], self._scale / projection.scale
        near = shares * axes / gain - self._held_times(axes * gain) / total
        # The leading axis of the other rows may have no part in any of these.
        guess = np.vstack([near, np.random.default_rng(0).random(len(gain)) - 0.5])
        left_over = 1 - shares.sum()

        def times(vectors: Floats) -> Floats:
            whole = summary.scatter_times(vectors / self._scale) / self._scale
            return (whole - self._held_times(vectors)) / total

        def allowed(values: Floats) -> Floats:
            """An axis that is off by the angle a moves T² by about a, and errors by a² λ."""
            return np.asarray(_ACCURACY * abs(values * values.clip(max=left_over)) ** 0.5)

        most = int(_PRODUCTS_PER_ROW * self._whole.size)
        pairs = Lanczos(times, len(gain), len(guess), allowed, most).leading_pairs(k, 0, guess)
        return pairs and self._distances(self._z, self._shift, pairs[0] * total, pairs[1])

    def _distances(self, z: Floats, shift: Floats, values: Floats, axes: Floats) -> _Distances:
        projection = self._whole.projection
        z += shift
        scores = z @ axes.T

        floor = _LEAST_KEPT_VARIANCE * projection.explained_variance[: len(values)]
        t2 = scores**2 @ (1 / np.maximum(values / max(self._count - 1, 1), floor))
        if projection.n_components == projection.n_features:
            return np.zeros(len(z)), t2
        z -= (scores * (values > _RESOLUTION * values[0])) @ axes
        return np.vecdot(z, z), t2

    def _held_times(self, vectors: Floats) -> Floats:
        moved = np.outer(self._count * (vectors @ self._shift), self._shift)
        return np.asarray(vectors @ self._z.T @ self._z + moved)

    def _coordinates(self) -> tuple[Floats, Floats, Floats]:
        """The whole scatter, the held rows and the shift. Wide data is turned onto its span."""
        spread, scale = self._whole.summary.spread, self._scale
        if len(spread) >= len(scale):
            return self._whole.scatter / np.outer(scale, scale), self._z, self._shift
        factor = spread / scale
        gram = factor @ factor.T
        # With pivoting, the factor's first rows span all: their triangle makes them orthonormal.
        tolerance = _RESOLUTION * gram.diagonal().max()
        lower, order, rank, _ = lapack.dpstrf(gram, tol=tolerance, lower=True)
        turned = np.tril(lower[:, :rank])
        products = np.column_stack([factor @ self._z.T, factor @ self._shift])[order[:rank] - 1]
        rows = linalg.solve_triangular(turned[:rank], products, lower=True, check_finite=False).T
        return turned.T @ turned, rows[:-1], rows[-1]


def _leading(scatter: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues, descending, and their vectors as rows."""
    d = len(scatter)
    if count < _FEW_VECTORS * d:
        pairs = linalg.eigh(scatter, subset_by_index=(d - count, d - 1), check_finite=False)
    else:
        pairs = np.linalg.eigh(scatter)
    values, vectors = (np.asarray(each, float)[..., ::-1][..., :count] for each in pairs)
    return values, vectors.T.copy()
