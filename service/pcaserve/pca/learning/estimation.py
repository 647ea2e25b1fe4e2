"""A regime's Gaussian, and the same fitted without each stretch of its rows in turn."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pcaserve.pca.arrays import Floats, column_means, column_squares
from pcaserve.pca.detection.gaussian import DENSE_COLUMNS, Gaussian
from pcaserve.pca.detection.tail import REFERENCE_RATE
from pcaserve.pca.learning.spectra import LEAST_OWN_VARIANCE, Spectrum, spectra
from pcaserve.pca.parallel import in_parallel
from pcaserve.pca.rows import ARITHMETIC_EPSILON

FOLDS = 5
# With fewer rows than columns, losing a fifth of them makes the limit too high. There are then 10
# to 20 folds of about this many rows, as far as refitting this many cells in all allows.
_SHORT_FOLDS, _SHORT_FOLD_ROWS, _REFITTED_CELLS = (10, 20), 10, 2**22
# Not so if neighbouring rows correlate this much: a short fold is then known from its neighbours.
_ALIKE = 0.5
# Caution starts where less than this share of the variance lies within the folds, and ends at this.
_STEADY_WITHIN_SHARE, _LEAST_WITHIN_SHARE = 0.8, 0.25
# It is at most this many rows over the history's, so that it cannot blind a long one.
_SHORT_HISTORY, _LEAST_CAUTIOUS_ROWS = 600, 20
# Candidates for the variance added in every direction, in units of a column's variance.
_RIDGES = 10 ** np.arange(-5, 0.6, 0.5)
# Rows of each fold that choose among them.
_JUDGES = 128


@dataclass(frozen=True)
class Estimate:
    gaussian: Gaussian
    folds: list[tuple[slice, Gaussian]]  # each stretch of rows, and the fit that never saw it

    def held_out(self, rows: Floats) -> Floats:
        folds = ((fit, rows[where]) for where, fit in self.folds)
        cells = rows.size // len(self.folds)
        return np.concatenate(list(in_parallel(lambda fold: full_distance(*fold), folds, cells)))

    @property
    def learning_gain(self) -> float:
        """A new row's distance over a held-out one's, whose fit had a fold less to learn from.

        Noise that is alike in every direction gives the trace of the precision as its distance.
        """

        def trace(fit: Gaussian) -> float:
            return float((1 / fit.variances).sum() + (fit.n_varying - len(fit.axes)) / fit.rest)

        if self.folds[-1][0].stop >= self.gaussian.n_varying:
            return 1.0
        without = np.mean([trace(fit) for _, fit in self.folds])
        return float(min(trace(self.gaussian) / without, 1.0))


def full_distance(gaussian: Gaussian, rows: Floats) -> Floats:
    """Distances, with those of rows that have gaps raised to compare with complete rows'."""
    filled = gaussian.fill(rows)
    distance = gaussian.distance(filled)
    if filled is rows:
        return distance
    return distance / gaussian.limit_share(np.isnan(rows), REFERENCE_RATE)


def _stretches(z: Floats) -> list[slice]:
    """Contiguous folds: neighbours in time are alike, so shuffled folds would flatter a fit."""
    (n, d), count = z.shape, FOLDS
    if n < d and np.vdot(z[1:], z[:-1]) < _ALIKE * z.size:
        wanted = np.clip(n // _SHORT_FOLD_ROWS, *_SHORT_FOLDS)
        count = max(count, min(int(wanted), _REFITTED_CELLS // (n * d)))
    count = min(count, n)
    return [slice(a, b) for a, b in pairwise(n * index // count for index in range(count + 1))]


def estimate(points: Floats, epsilon: float) -> Estimate:
    """Fit at least two complete rows, in time order, whose values are rounded to `epsilon`."""
    z = points - points[0]
    shift = column_means(z)
    z -= shift
    mean, scale = points[0] + shift, np.sqrt(column_squares(z) / len(z))
    varies = scale > (epsilon + ARITHMETIC_EPSILON) * abs(mean)
    scale *= varies
    z = z if varies.all() else z[:, varies]
    z /= scale[varies]

    folds = _stretches(z)
    whole, without = spectra(z, folds)
    ridge = _best_ridge(z, folds, without, _dimensions(whole, *z.shape))

    def gaussian(spectrum: Spectrum) -> Gaussian:
        centre, axes = mean.copy(), spectrum.axes
        centre[varies] += spectrum.centre * scale[varies]
        if not varies.all():
            axes = np.zeros((len(axes), len(mean)))
            axes[:, varies] = spectrum.axes
        spread = scale.copy()
        spread[varies] *= spectrum.scale
        return Gaussian(centre, spread, np.ascontiguousarray(axes), spectrum.values + ridge, ridge)

    return Estimate(gaussian(whole), list(zip(folds, map(gaussian, without), strict=True)))


def caution(points: Floats) -> float:
    """By how much to raise the held-out distances of a history too short for how slowly it moves.

    Its folds then differ more than they vary within, and the process has yet to show its range.
    """
    n, most = len(points), _SHORT_HISTORY / len(points)
    if most <= 1 or n < _LEAST_CAUTIOUS_ROWS:
        return 1.0
    points = points[:, :: points.shape[1] // DENSE_COLUMNS + 1]
    total = (points - points[0]).var(axis=0) * n / (n - 1)
    within = np.sum([len(fold) * fold.var(axis=0) for fold in np.array_split(points, FOLDS)], 0)
    shares = within[total > 0] / total[total > 0] / (n - FOLDS)
    share = max(float(shares.mean()), _LEAST_WITHIN_SHARE) if len(shares) else 1.0
    return min(max(_STEADY_WITHIN_SHARE / share, 1.0) ** 2, most)


def _dimensions(whole: Spectrum, n: int, d: int) -> int:
    """The directions that count. Exact copies of columns would always ask for the least ridge."""
    rank = int(np.count_nonzero(whole.values > LEAST_OWN_VARIANCE))
    return rank if d <= DENSE_COLUMNS and rank < n - 1 else d


def _best_ridge(z: Floats, folds: list[slice], without: list[Spectrum], dimensions: int) -> float:
    """The one under which the median held-out row is likeliest."""

    def judge(index: int) -> tuple[Floats, Floats]:
        fold, spectrum = folds[index], without[index]
        judges = z[fold][:: (fold.stop - fold.start - 1) // _JUDGES + 1] - spectrum.centre
        judges /= spectrum.scale
        along = (judges @ spectrum.axes.T) ** 2
        across = np.maximum(np.vecdot(judges, judges) - along.sum(axis=1), 0)
        variances = spectrum.values[:, None] + _RIDGES
        counted = variances[max(len(variances) - dimensions, 0) :]
        volume = np.log(counted).sum(axis=0) + (dimensions - len(counted)) * np.log(_RIDGES)
        return along @ (1 / variances) + across[:, None] / _RIDGES, volume

    cells = min(len(z) // len(folds), _JUDGES) * z.shape[1]
    distances, volumes = zip(*in_parallel(judge, range(len(folds)), cells), strict=True)
    cost = np.median(np.vstack(distances), axis=0) + np.mean(volumes, axis=0)
    return float(_RIDGES[cost.argmin()])
