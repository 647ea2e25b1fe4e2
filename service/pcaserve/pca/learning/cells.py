"""Preparing single cells for learning: error codes, coarse steps and gaps."""

import numpy as np

from pcaserve.pca.arrays import Flags, Floats
from pcaserve.pca.detection.gaussian import Gaussian

# What instruments and historians write in place of a reading, with either sign.
_ERROR_CODES = (999, 999.9, 999.25, 9999, 9999.9, 99999, 999999, 9999999, 32767, 32768, 65535)
_LEAST_OVERFLOW_CODE = 1e30
# Rows enough to judge a column's spread and steps.
_SURVEYED_ROWS = 1024
# Deviations in the span from a normal distribution's 10th to its 90th percentile.
_DEVIATIONS_IN_SPAN = 2.563
_DONORS, _DONORS_TRIED = 256, 3
# Robust deviations beyond which a cell is simply far, so that no one cell decides a comparison.
_FAR = 4.0


def survey(rows: Floats) -> Floats:
    """A bounded number of the rows. They are drawn, as a stride could keep step with a cycle."""
    if len(rows) <= _SURVEYED_ROWS:
        return rows
    return rows[np.random.default_rng(0).choice(len(rows), _SURVEYED_ROWS, replace=False)]


def error_codes(rows: Floats) -> Flags:
    """The cells that hold a customary error code far outside the rest of their column."""

    def is_code(values: Floats) -> Flags:
        size = abs(values)
        return np.isin(size, _ERROR_CODES) | (size >= _LEAST_OVERFLOW_CODE)

    codes = np.zeros(rows.shape, dtype=bool)
    extremes = np.array([np.fmin.reduce(rows), np.fmax.reduce(rows)])
    for column in np.flatnonzero(is_code(extremes).any(axis=0)):
        values = rows[:, column]
        coded = is_code(values)
        rest = values[~coded & ~np.isnan(values)]
        if len(rest):
            reach = np.ptp(rest)
            codes[:, column] = coded & (
                (values < rest.min() - reach) | (values > rest.max() + reach)
            )
    return codes


def dither(rows: Floats, steps: Floats) -> Floats:
    """Spread each value evenly over its step, so that one step is never a great surprise."""
    coarse = np.flatnonzero(steps)
    if not len(coarse):
        return rows
    points = rows.copy()
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, (len(rows), len(coarse)))
    points[:, coarse] += noise * steps[coarse]
    return points


def step_sizes(rows: Floats) -> Floats:
    """The median distance between neighbouring levels, in columns that mostly repeat; else 0."""
    rises = np.diff(np.sort(survey(rows).T, axis=1), axis=1)
    levels = (rises > 0).sum(axis=1)
    coarse = np.flatnonzero((levels > 0) & (levels < (rises == 0).sum(axis=1)))
    ordered = np.sort(np.where(rises[coarse] > 0, rises[coarse], np.inf), axis=1)
    steps = np.zeros(rows.shape[1])
    steps[coarse] = ordered[np.arange(len(coarse)), (levels[coarse] - 1) // 2]
    return steps


def robust_units(rows: Floats) -> Floats:
    """Deviations from each column's median, in a unit that gross cells do not move.

    Gaps, and columns that mostly hold one value, come out as 0.
    """
    ordered = np.sort(survey(rows).T, axis=1)
    last = np.maximum((~np.isnan(ordered)).sum(axis=1) - 1, 0)
    places = np.rint(np.outer([0.1, 0.5, 0.9], last)).astype(np.int64)
    low, middle, high = ordered[np.arange(len(ordered)), places]
    z = rows - middle
    z *= _DEVIATIONS_IN_SPAN / np.where(high > low, high - low, np.inf)
    z[np.isnan(z)] = 0
    return z


def tamed(rows: Floats) -> Floats:
    z = robust_units(rows)
    return np.clip(z, -_FAR, _FAR, out=z)


def borrow(rows: Floats) -> Floats:
    """Fill gaps from the most similar rows. Unlike a mean, that keeps regimes apart."""
    gaps = np.isnan(rows)
    if not gaps.any():
        return rows
    random = np.random.default_rng(0)
    z, seen = tamed(rows), (~gaps).astype(np.float64)
    donors = random.permutation(len(rows))[:_DONORS]
    squares = z**2 @ seen[donors].T + seen @ (z[donors] ** 2).T - 2 * z @ z[donors].T
    unlikeness = (squares + _FAR**2) / (seen @ seen[donors].T + 1)
    filled = rows.copy()
    for _ in range(_DONORS_TRIED):
        nearest = unlikeness.argmin(axis=1)
        np.copyto(filled, rows[donors[nearest]], where=np.isnan(filled))
        unlikeness[np.arange(len(rows)), nearest] = np.inf
    for column in np.flatnonzero(np.isnan(filled).any(axis=0)):
        empty = np.isnan(filled[:, column])
        filled[empty, column] = random.choice(rows[~gaps[:, column], column], empty.sum())
    return filled


def redraw(gaussian: Gaussian, rows: Floats, random: np.random.Generator) -> Floats:
    """Fill gaps with draws given each row's other cells: means would understate the variance."""
    spread = np.sqrt(gaussian.variances - gaussian.rest)
    z = (random.standard_normal((len(rows), len(spread))) * spread) @ gaussian.axes
    z += random.standard_normal(rows.shape) * gaussian.rest**0.5
    noise = z * gaussian.scale
    return np.where(np.isnan(rows), gaussian.fill(rows - noise) + noise, rows)
