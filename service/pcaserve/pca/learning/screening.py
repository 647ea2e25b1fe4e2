"""Fitting one regime to its ordinary rows, without the gross ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from pcaserve.pca.arrays import Flags, Floats, Integers
from pcaserve.pca.detection.gaussian import DENSE_COLUMNS, Gaussian, has_gaps
from pcaserve.pca.detection.tail import Tail
from pcaserve.pca.learning.blemishes import excursions, frozen, spikes
from pcaserve.pca.learning.estimation import Estimate, caution, estimate, full_distance
from pcaserve.pca.learning.fences import LOWER_BULK, novel, ordinary, typical
from pcaserve.pca.learning.gaps import gap_factor, redraw
from pcaserve.pca.learning.steps import dither
from pcaserve.pca.learning.surveys import RobustUnits, pick, sorted_columns, survey

# With fewer rows there is no bulk to tell a gross row from.
_LEAST_SCREENED_ROWS = 12
_ROUNDS, _SPIKE_ROUNDS = 4, 2
_IMPUTATIONS = 3
# In a steady regime, at least this share of the rows are not novel.
_STEADY_SHARE = 0.97
_CORE_SHARE = 0.7
_STEPS, _ROBUST_STEPS = 3, 20
# The core's covariance gets this share of a column's variance in every direction.
_CORE_RIDGE, _RESOLUTION = 0.01, 1e-6
# Robust deviations past which cells are all alike to the core.
_FARTHEST = 1e6
# With fewer rows for each column, a core fits its own rows too well to judge the others.
_CORE_ROWS_PER_COLUMN = 4


@dataclass(frozen=True)
class Screened:
    members: Integers  # the sample's rows that were kept
    points: Floats  # those rows as they were fitted: dithered, with gaps drawn
    gaussian: Gaussian
    held_out: Floats  # their distances
    counted: Flags  # those that the limits rest on
    caution: float = 1.0  # the distances were raised by this factor

    @property
    def is_steady(self) -> bool:
        return bool(self.counted.mean() >= _STEADY_SHARE)

    @cached_property
    def tail(self) -> Tail:
        return Tail.of(self.held_out[self.counted])


def screen(
    members: Integers,
    rows: Floats,
    filled: Floats,
    steps: Floats,
    epsilon: float,
    robust: bool,
    spared: Flags | None,
) -> Screened:
    """Start from rows that no simple test doubts, then fit and judge every row until stable.

    `filled` is the rows without gaps, and `steps` those of the coarse columns. The `spared` rows
    stay in whatever their distance.
    """
    screens, points = len(rows) >= _LEAST_SCREENED_ROWS, dither(filled, steps)
    plain = keep = np.ones(len(rows), dtype=bool)
    if screens:
        plain, keep = _first_look(rows, points, steps, robust)
    spared = np.zeros(len(rows), dtype=bool) if spared is None else spared
    keep = keep | spared
    for attempt in range(_ROUNDS):
        chosen = np.flatnonzero(keep)
        kept = pick(rows, chosen)
        fit, fitted = _fit_with_gaps(kept, pick(points, chosen), epsilon)
        distances = np.empty(len(rows))
        distances[keep] = fit.held_out(kept)
        distances[~keep] = full_distance(fit.gaussian, rows[~keep])
        again = plain & ordinary(distances, keep) if screens else keep
        if screens and attempt < _SPIKE_ROUNDS:
            left, fine = np.flatnonzero(again), fit.gaussian.varies & (steps == 0)
            spiked = left[spikes(fit.gaussian, pick(rows, left), distances[left], fine)]
            plain[spiked] = again[spiked] = False
        if screens and robust:
            again &= typical(distances, keep, fit.gaussian.n_varying)
        again |= spared
        if attempt == _ROUNDS - 1 or (again == keep).all():
            break
        keep = again
    held_out = distances[keep]
    counted = ~novel(held_out, lambda some: full_distance(fit.gaussian, kept[some]))
    held_out *= gap_factor(fit.held_out, kept, held_out) * fit.learning_gain
    raised = caution(fitted)
    return Screened(members[keep], fitted, fit.gaussian, held_out * raised, counted, raised)


def _first_look(rows: Floats, points: Floats, steps: Floats, robust: bool) -> tuple[Flags, Flags]:
    """The rows with no gross cell, and those of them that lie near the tightest majority."""
    z = RobustUnits.of(sorted_columns(points)).measure(points)
    n, d = z.shape
    seen = np.where(np.isnan(rows), 0, z) if has_gaps(rows) else z
    plain = ordinary(np.maximum(seen.max(axis=1), -seen.min(axis=1)) ** 2)
    lasting = frozen(rows) | excursions(z if not steps.any() else z * (steps == 0))
    if 2 * np.count_nonzero(plain & ~lasting) > n:
        plain &= ~lasting
    if d <= DENSE_COLUMNS and n >= _CORE_ROWS_PER_COLUMN * d:
        distances = _core_distances(z, robust)
    else:
        distances = np.vecdot(seen, seen)
    near = ordinary(distances, bulk=LOWER_BULK)
    if robust:
        near &= typical(distances, plain, d)
    near &= plain
    return plain, near if 2 * near.sum() > n else plain


def _core_distances(z: Floats, robust: bool) -> Floats:
    """Rousseeuw and Van Driessen's concentration steps: refit to the nearest rows, and repeat.

    Outliers that hide each other in a fit to all rows stand out from this core.
    """
    rows = _rough(survey(z))
    size, distances = int(_CORE_SHARE * len(rows)), np.vecdot(rows, rows)
    for _ in range(_ROBUST_STEPS if robust else _STEPS):
        core = rows[np.argpartition(distances, size)[:size]]
        centre = core.mean(axis=0)
        core -= centre
        covariance = (core.T @ core).astype(np.float64) / size
        covariance += (_CORE_RIDGE + _RESOLUTION * covariance.trace()) * np.eye(len(centre))
        whitener = lapack.dtrtri(lapack.dpotrf(covariance)[0])[0].astype(np.float32)
        white = (rows - centre) @ whitener
        distances = np.vecdot(white, white)
    distances = distances.astype(np.float64)
    if len(rows) == len(z):
        return np.asarray(distances)
    if not robust and ordinary(distances, bulk=LOWER_BULK).all():
        return np.zeros(len(z))  # outliers too rare for the survey are too few to hide each other
    white = (_rough(z) - centre) @ whitener
    return np.asarray(np.vecdot(white, white), dtype=np.float64)


def _rough(z: Floats) -> NDArray[Any]:
    """In float32, which is twice as fast and enough for a first look."""
    return np.clip(z, -_FARTHEST, _FARTHEST).astype(np.float32)


def _fit_with_gaps(rows: Floats, points: Floats, epsilon: float) -> tuple[Estimate, Floats]:
    """Stochastic EM: fit, draw the gaps, and fit again.

    Each fold's gaps come from the fit that never saw it, or the draws would confirm the fit.
    """
    fit = estimate(points, epsilon)
    if has_gaps(rows):
        random, observed = np.random.default_rng(0), np.where(np.isnan(rows), np.nan, points)
        for _ in range(_IMPUTATIONS):
            points = np.vstack(
                [redraw(other, observed[where], random) for where, other in fit.folds]
            )
            fit = estimate(points, epsilon)
    return fit, points
