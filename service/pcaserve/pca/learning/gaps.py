"""Gaps in training rows: finding those written as error codes, filling and allowing for them."""

from collections.abc import Callable

import numpy as np

from pcaserve.pca.arrays import Flags, Floats
from pcaserve.pca.detection.gaussian import Gaussian, has_gaps
from pcaserve.pca.learning.surveys import FAR, RobustUnits, sorted_columns

# What instruments and historians write in place of a reading, with either sign.
_ERROR_CODES = (999, 999.9, 999.25, 9999, 9999.9, 99999, 999999, 9999999, 32767, 32768, 65535)
_LEAST_OVERFLOW_CODE = 1e30
_DONORS, _DONORS_TRIED = 256, 3
# 2 turns a ratio of lengths into one of squares. The first gaps hide more than the second set does.
_GAP_POWER, _MOST_GAP_FACTOR = 2.5, 10.0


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


def borrow(rows: Floats) -> Floats:
    """Fill gaps from the most similar rows. Unlike a mean, that keeps regimes apart."""
    if not has_gaps(rows):
        return rows
    gaps, random = np.isnan(rows), np.random.default_rng(0)
    z, seen = (
        np.nan_to_num(RobustUnits.of(sorted_columns(rows)).tame(rows)),
        (~gaps).astype(np.float64),
    )
    donors = random.permutation(len(rows))[:_DONORS]
    squares = z**2 @ seen[donors].T + seen @ (z[donors] ** 2).T - 2 * z @ z[donors].T
    unlikeness = (squares + FAR**2) / (seen @ seen[donors].T + 1)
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
