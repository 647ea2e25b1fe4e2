"""The covariance of standardized rows as values and axes: without each fold, and of all rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from pcaserve.pca.arrays import Floats, column_means, column_squares
from pcaserve.pca.detection.gaussian import DENSE_COLUMNS
from pcaserve.pca.parallel import in_parallel
from pcaserve.pca.rows import FLOAT64_EPSILON

LEAST_OWN_VARIANCE = 1e-9
# The covariance of the folds' means is added this many times over: what drifted during training
# will drift further.
_DRIFT = 6.0
# With fewer rows in a fold, its mean shows noise and not drift.
_LEAST_DRIFT_ROWS = 10
# Wide data keeps the first of these numbers of axes that reaches into the noise, within 16 MB.
_WIDE_AXES, _WIDE_CELLS = (20, 48, 96), 2**21
# That is so if this many of them are no larger than noise alone would make them.
_SPARE_AXES = 4
# With more rows than this for each axis wanted, an exact solve costs more than an iteration.
_EXACT_ROWS_PER_AXIS = 3


@dataclass(frozen=True)
class Spectrum:
    centre: Floats
    scale: Floats
    values: Floats  # ascending
    axes: Floats
    total: float  # of all values, known or not


def spectra(z: Floats, folds: list[slice]) -> tuple[Spectrum, list[Spectrum]]:
    """With the allowance for drift: that of all rows, and one without each fold."""
    (n, d), folded = z.shape, _Folded(z, folds)
    everything, most = np.arange(len(folds)), _WIDE_CELLS // max(d, 1) + 1
    for count in sorted({min(each, most) for each in _WIDE_AXES}):
        whole = folded.spectrum(everything, count)
        if d <= DENSE_COLUMNS or _reaches_noise(whole, count, n):
            break
    others = (np.delete(everything, index) for index in everything)
    cells = d * (d if d <= DENSE_COLUMNS else n)
    return whole, list(in_parallel(lambda kept: folded.spectrum(kept, count), others, cells))


def own_scale(variance: Floats) -> Floats:
    """The scale of standardized columns whose variance without a fold is this.

    A held-out spike must not widen its own column, unless that column varies nowhere else.
    """
    return np.sqrt(np.where(variance > LEAST_OWN_VARIANCE, variance, 1.0))


def leading_axes(factor: NDArray[Any], count: int) -> tuple[Floats, Floats]:
    """Roughly the largest eigenvalues and eigenvectors of FᵀF, by seeded subspace iteration."""
    if len(factor) > _EXACT_ROWS_PER_AXIS * count:
        # Twice as fast, and any basis gives orthonormal axes.
        rough = factor.astype(np.float32, copy=False)
        shape = len(factor), min(count, *factor.shape)
        basis = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
        for _ in range(2):
            basis = linalg.qr(rough @ (basis.T @ rough).T, mode="economic", check_finite=False)[0]
        factor = basis.T @ rough
    factor = factor.astype(np.float64, copy=False)
    values, mixes = np.linalg.eigh(factor @ factor.T)
    real = np.flatnonzero(values > values[-1] * FLOAT64_EPSILON**0.5)[-count:]
    return values[real], (mixes[:, real] / np.sqrt(values[real])).T @ factor


def _reaches_noise(spectrum: Spectrum, count: int, n: int) -> bool:
    """Whether the last values are what the leftover variance gives by chance (Marchenko–Pastur).

    Further axes would be as random, and only slow the fit and every score.
    """
    values, signal, d = spectrum.values[::-1], count - _SPARE_AXES, len(spectrum.centre)
    if len(values) <= signal:
        return True
    largest_share = ((d - signal) ** -0.5 + (n - signal) ** -0.5) ** 2
    left_over = spectrum.total - values[:signal].sum()
    return bool(values[signal] < largest_share * left_over)


class _Folded:
    """What each fold gives to a covariance."""

    def __init__(self, z: Floats, folds: list[slice]) -> None:
        self._rows = [z[fold] for fold in folds]
        self._counts = np.array([len(rows) for rows in self._rows])
        self._means = np.array([column_means(rows) for rows in self._rows])
        self._squares = np.array([column_squares(rows) for rows in self._rows])
        self._drift = _DRIFT if self._counts.min() >= _LEAST_DRIFT_ROWS else 0.0

    def spectrum(self, kept: NDArray[Any], n_axes: int) -> Spectrum:
        """That of the kept folds: whole, or for wide data its leading axes."""
        count = self._counts[kept].sum()
        centre = self._counts[kept] @ self._means[kept] / count
        wander = (self._means[kept] - centre) * np.sqrt(self._drift / max(len(kept) - 1, 1))
        scale = own_scale(self._squares[kept].sum(axis=0) / count - centre**2)
        total = len(centre) + float(np.square(wander / scale).sum())
        if len(centre) <= DENSE_COLUMNS:
            covariance = sum(self._products[index] for index in kept) / count
            covariance += wander.T @ wander - np.outer(centre, centre)
            values, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
            return Spectrum(centre, scale, np.maximum(values, 0), vectors.T, total)
        stretches = [*(self._rows[index] for index in kept), wander * count**0.5]
        factor = np.concatenate(stretches, dtype=np.float32)
        factor[:count] -= centre.astype(np.float32)
        factor *= (1 / scale).astype(np.float32)
        values, axes = leading_axes(factor, n_axes)
        return Spectrum(centre, scale, values / count, axes, total)

    @cached_property
    def _products(self) -> list[Floats]:
        return list(in_parallel(lambda rows: rows.T @ rows, self._rows, self._rows[0].size))
