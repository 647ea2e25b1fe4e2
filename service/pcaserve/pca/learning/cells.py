"""Preparing single cells for learning: error codes, coarse steps and gaps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import numpy as np

from pcaserve.pca.arrays import Flags, Floats, Integers
from pcaserve.pca.detection.gaussian import Gaussian, has_gaps

Array = TypeVar("Array", Floats, Integers)

# What instruments and historians write in place of a reading, with either sign.
_ERROR_CODES = (999, 999.9, 999.25, 9999, 9999.9, 99999, 999999, 9999999, 32767, 32768, 65535)
_LEAST_OVERFLOW_CODE = 1e30
# Rows enough to judge a column's spread and steps.
_SURVEYED_ROWS = 1024
# Deviations in the span from a normal distribution's 10th to its 90th percentile.
_DEVIATIONS_IN_SPAN = 2.563
# In a coarse column, each level comes back this many times on average.
_COARSE_REPEATS = 3
_FLICKERS = 5
_DONORS, _DONORS_TRIED = 256, 3
# Robust deviations beyond which a cell is simply far, so that no one cell decides a comparison.
_FAR = 4.0
# 2 turns a ratio of lengths into one of squares. The first gaps hide more than the second set does.
_GAP_POWER, _MOST_GAP_FACTOR = 2.5, 10.0


def pick(rows: Floats, positions: Integers) -> Floats:
    """The rows at these ascending positions, with no copy in the usual case that they are all."""
    return rows if len(positions) == len(rows) else rows[positions]


def survey(rows: Array) -> Array:
    """A bounded number of the rows. They are drawn, as a stride could keep step with a cycle."""
    if len(rows) <= _SURVEYED_ROWS:
        return rows
    return rows[_drawn(len(rows))]


@lru_cache(maxsize=16)
def _drawn(n: int) -> Integers:
    return np.sort(np.random.default_rng(0).choice(n, _SURVEYED_ROWS, replace=False))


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


def is_coarse(ordered: Floats) -> Flags:
    """Which lines of sorted values hold only a few levels, as quantised sensors and flags do."""
    low, high = ordered[:, :-1], ordered[:, 1:]
    return np.asarray(_COARSE_REPEATS * (high > low).sum(axis=1) < (high == low).sum(axis=1))


def step_sizes(rows: Floats) -> Floats:
    """The median distance between neighbouring levels in each coarse column; else 0."""
    ordered = np.sort(survey(rows).T, axis=1)
    coarse = np.flatnonzero(is_coarse(ordered))
    rises = np.diff(ordered[coarse], axis=1)
    middle = np.maximum((rises > 0).sum(axis=1) - 1, 0) // 2
    steps = np.zeros(rows.shape[1])
    rises = np.sort(np.where(rises > 0, rises, np.inf), axis=1)[np.arange(len(coarse)), middle]
    steps[coarse] = np.where(rises < np.inf, rises, 0)
    return steps


def flicker_sizes(rows: Floats, steps: Floats) -> Floats:
    """In each coarse column, the widest empty interval that its usual values often jump.

    That is the real step where levels have some jitter, and so come in tight clusters.
    """
    sizes, coarse = np.zeros(len(steps)), np.flatnonzero(steps)
    values = rows[:, coarse]
    ordered = np.sort(np.clip(survey(values), *quantiles(values, 0.05, 0.95)).T, axis=1)
    rises = np.nan_to_num(np.diff(ordered, axis=1))
    widest = np.arange(len(coarse)), rises.argmax(axis=1)
    above, below = values > ordered[widest], values <= ordered[widest]
    often = (above[1:] & below[:-1]).sum(axis=0) >= _FLICKERS
    sizes[coarse] = rises[widest] * often
    return sizes


def departure_sizes(rows: Floats) -> Floats:
    """In columns that nearly always hold one value, the median distance of the others from it."""
    low, high = quantiles(rows, 0.1, 0.9)
    sizes = np.zeros(rows.shape[1])
    for column in np.flatnonzero(low == high):
        away = abs(rows[:, column] - low[column])
        sizes[column] = np.median(away[away > 0]) if (away > 0).any() else 0
    return sizes


@dataclass(frozen=True)
class RobustUnits:
    """Deviations from each column's median, in a unit that gross cells do not move."""

    median: Floats
    gain: Floats  # 0 where a column mostly holds one value

    @classmethod
    def of(cls, rows: Floats) -> "RobustUnits":
        low, middle, high = quantiles(rows, 0.1, 0.5, 0.9)
        return cls(middle, _DEVIATIONS_IN_SPAN / np.where(high > low, high - low, np.inf))

    def measure(self, rows: Floats) -> Floats:
        z = rows - self.median
        z *= self.gain
        return z

    def tame(self, rows: Floats) -> Floats:
        z = self.measure(rows)
        return np.clip(z, -_FAR, _FAR, out=z)


def quantiles(rows: Floats, *shares: float) -> Floats:
    """A line for each share, of each column's observed values."""
    ordered = np.sort(survey(rows).T, axis=1)
    last = np.full(len(ordered), ordered.shape[1] - 1)
    if np.isnan(ordered[:, -1]).any():
        last = np.maximum(last - np.isnan(ordered).sum(axis=1), 0)
    return ordered[np.arange(len(ordered)), np.rint(np.outer(shares, last)).astype(np.int64)]


def borrow(rows: Floats) -> Floats:
    """Fill gaps from the most similar rows. Unlike a mean, that keeps regimes apart."""
    if not has_gaps(rows):
        return rows
    gaps, random = np.isnan(rows), np.random.default_rng(0)
    z, seen = np.nan_to_num(RobustUnits.of(rows).tame(rows)), (~gaps).astype(np.float64)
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


def gap_factor(measure: Callable[[Floats], Floats], rows: Floats, values: Floats) -> float:
    """By how much `values`, the measure of rows with gaps, would be larger without the gaps.

    Gaps hide a fit's flaws. As many gaps again show by how much (simulation and extrapolation).
    """
    if not has_gaps(rows):
        return 1.0
    gaps = np.isnan(rows)
    thinner = measure(np.where(np.roll(gaps, len(rows) // 2, axis=0), np.nan, rows))
    ratio = np.sqrt(values).sum() / np.sqrt(thinner).sum()
    return float(np.fmin(np.fmax(ratio, 1) ** (_GAP_POWER / (1 - gaps.mean())), _MOST_GAP_FACTOR))


def redraw(gaussian: Gaussian, rows: Floats, random: np.random.Generator) -> Floats:
    """Fill gaps with draws given each row's other cells: means would understate the variance."""
    spread = np.sqrt(gaussian.variances - gaussian.rest)
    z = (random.standard_normal((len(rows), len(spread))) * spread) @ gaussian.axes
    z += random.standard_normal(rows.shape) * gaussian.rest**0.5
    noise = z * gaussian.scale
    return np.where(np.isnan(rows), gaussian.fill(rows - noise) + noise, rows)
