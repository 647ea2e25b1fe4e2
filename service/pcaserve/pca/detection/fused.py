"""The common case, complete rows of ordinary size, as two matrix products."""

from dataclasses import dataclass

import numpy as np

from pcaserve.pca.arrays import Floats
from pcaserve.pca.blocks import cache_height, slices
from pcaserve.pca.detection.baseline import CERTAIN_SCORE, Regime
from pcaserve.pca.detection.gaussian import Gaussian
from pcaserve.pca.overflow import unchecked
from pcaserve.pca.projection import Projection

# Up to this width, a d × d product costs less than the extra passes of the general route.
FUSED_COLUMNS = 256
# Sums stay well within float64, and so does an error over the least limit that there can be.
_LARGEST = 1e260
# Up to this many multiplications OpenBLAS has, for AVX-512, a kernel that copies no operand.
# Lower blocks than this lose more on other processors than they gain there.
_SMALL_PRODUCT, _LEAST_SMALL_HEIGHT = 10**6, 256
# Terms are shared only where that magnifies rounding by less than this.
_SHARING_GAIN = 1e4
# Taken off a subtracted square, so that rounding cannot leave a sum below zero.
_NEARLY_ALL = 1 - 1e-13
_ERROR, _T2, _FIRST_REGIME = 0, 1, 2


@dataclass(frozen=True)
class _Squares:
    """The terms (row − centre) · matrix, and their squares' weights in each sum that has them."""

    centre: Floats
    matrix: Floats
    weights: dict[int, Floats | float]


class Fused:
    """Reconstruction error, T² and each regime's score are sums of squares of linear terms.

    One product gives all the terms and another all the sums.
    """

    def __init__(self, projection: Projection, regimes: tuple[Regime, ...], rate: float) -> None:
        parts = _all_squares(projection, regimes, rate)
        # Gross training rows can put the projection's mean far from all normal rows.
        centre = regimes[0].gaussian.mean if regimes else projection.mean
        self._centre = centre[None]
        self._terms = np.hstack([part.matrix for part in parts])
        self._offsets = np.hstack([(centre - part.centre) @ part.matrix for part in parts])[None]
        lines = range(_FIRST_REGIME + len(regimes))
        self._sums = np.block(
            [[p.weights.get(i, 0) * np.ones(p.matrix.shape[1]) for p in parts] for i in lines]
        )
        small = max(_SMALL_PRODUCT // self._terms.size, _LEAST_SMALL_HEIGHT)
        self._height = min(cache_height(self._terms.shape[1]), small)
        self._with_constants = [
            (_FIRST_REGIME + index, regime.gaussian)
            for index, regime in enumerate(regimes)
            if not regime.gaussian.varies.all()
        ]
        self._largest_sum = _LARGEST * min(projection.round_off, 1.0)
        # Rows up to this length can give no larger a sum, nor overflow on their way to it.
        largest_term = (self._largest_sum / max(abs(self._sums).sum(), 1.0)) ** 0.5
        room = largest_term - abs(self._offsets).max()
        length = room / max(abs(self._terms).sum(), 1.0) - abs(centre).max()
        self._largest_squares = float(length) ** 2 if length > 0 else 0.0

    def measure(self, rows: Floats) -> Floats | None:
        """One line each for error, T² and every regime's score. None for gaps or huge values."""
        if len(rows) > self._height:
            sums = self._sum_in_blocks(rows)
            if not sums.max() < self._largest_sum:
                return None
        elif np.vdot(rows, rows) < self._largest_squares:  # vdot overflows without a warning
            terms = (rows - self._centre).dot(self._terms)
            terms += self._offsets
            terms *= terms
            sums = self._sums.dot(terms.T)
        else:
            return None
        for line, gaussian in self._with_constants:
            if np.count_nonzero(moved := gaussian.moved(rows)):
                np.maximum(sums[line], CERTAIN_SCORE * moved.any(axis=1), out=sums[line])
        return sums

    @unchecked
    def _sum_in_blocks(self, rows: Floats) -> Floats:
        """The same steps, by the calls that are fastest on many rows."""
        height, sums = self._height, np.empty((len(self._sums), len(rows)))
        # NumPy adds equal shapes much faster than it broadcasts.
        centres, offsets = self._centre.repeat(height, axis=0), self._offsets.repeat(height, axis=0)
        for part in slices(len(rows), height):
            n = len(block := rows[part])
            terms = (block - centres[:n]) @ self._terms
            terms += offsets[:n]
            terms *= terms
            np.matvec(terms, self._sums, out=sums[:, part])
        return sums


def _all_squares(
    projection: Projection, regimes: tuple[Regime, ...], rate: float
) -> list[_Squares]:
    components, variances = projection.components, projection.explained_variance
    precision = 1 / np.where(variances > 0, variances, np.inf)
    t2 = _Squares(projection.mean, (components / projection.scale).T, {_T2: precision})
    across = np.linalg.qr(components.T, mode="complete").Q[:, len(components) :]
    error = _Squares(projection.mean, across / projection.scale[:, None], {_ERROR: 1.0})
    scores = [
        _Squares(each.gaussian.mean, each.gaussian.whitener(), {line: 1 / each.limit(rate)})
        for line, each in enumerate(regimes, _FIRST_REGIME)
    ]
    if regimes and (shared := _shared(error, regimes[0].gaussian, regimes[0].limit(rate))):
        return [t2, *shared, *scores[1:]]
    return [t2, error, *scores]


def _shared(error: _Squares, gaussian: Gaussian, limit: float) -> list[_Squares] | None:
    """The error and the first regime's score from d + 2 terms, in place of 2d − k.

    Turned onto the axes of the residual's covariance, the error's d − k terms are also terms of
    the distance, which then needs only k of its own.
    """
    whitener, count = gaussian.whitener(), error.matrix.shape[1]
    if not count or not gaussian.varies.all():
        return None
    scale = gaussian.scale[:, None]
    white = np.linalg.solve(whitener * scale, error.matrix * scale)
    turn, deviations, axes = np.linalg.svd(white)
    residual = error.matrix @ axes.T
    if not deviations[0] < _SHARING_GAIN * deviations[-1]:
        return None
    # The two centres differ along one direction, so that square is taken out and put back.
    step = (gaussian.mean - error.centre) @ residual / deviations
    if not step @ step < _SHARING_GAIN:
        return None
    direction = residual / deviations @ step[:, None] / (np.linalg.norm(step) or 1)
    line, weight = _FIRST_REGIME, 1 / limit
    return [
        _Squares(error.centre, residual, {_ERROR: 1.0, line: weight / deviations**2}),
        _Squares(error.centre, direction, {line: -weight * _NEARLY_ALL}),
        _Squares(gaussian.mean, np.hstack([direction, whitener @ turn[:, count:]]), {line: weight}),
    ]
