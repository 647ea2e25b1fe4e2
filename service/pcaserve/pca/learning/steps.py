"""Coarse columns, such as quantised sensors and switches: the size of their steps."""

import numpy as np

from pcaserve.pca.arrays import Flags, Floats
from pcaserve.pca.learning.surveys import quantiles, sorted_columns, sorted_quantiles, survey

# In a coarse column, each level comes back this many times on average.
_COARSE_REPEATS = 3
_FLICKERS = 5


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
    repeats = high == low
    if not repeats.any():  # counting by line is several times slower
        return np.zeros(len(ordered), dtype=bool)
    return np.asarray(_COARSE_REPEATS * (high > low).sum(axis=1) < repeats.sum(axis=1))


def step_sizes(ordered: Floats) -> Floats:
    """In each coarse line of sorted values, the median rise from level to level; else 0."""
    coarse = np.flatnonzero(is_coarse(ordered))
    rises = np.diff(ordered[coarse], axis=1)
    middle = np.maximum((rises > 0).sum(axis=1) - 1, 0) // 2
    steps = np.zeros(len(ordered))
    rises = np.sort(np.where(rises > 0, rises, np.inf), axis=1)[np.arange(len(coarse)), middle]
    steps[coarse] = np.where(rises < np.inf, rises, 0)
    return steps


def flicker_sizes(rows: Floats, steps: Floats) -> Floats:
    """In each coarse column, the widest empty interval that its usual values often jump.

    That is the real step where levels have some jitter, and so come in tight clusters.
    """
    sizes, coarse = np.zeros(len(steps)), np.flatnonzero(steps)
    values = rows[:, coarse]
    ordered = sorted_columns(np.clip(survey(values), *quantiles(values, 0.05, 0.95)))
    rises = np.nan_to_num(np.diff(ordered, axis=1))
    widest = np.arange(len(coarse)), rises.argmax(axis=1)
    above, below = values > ordered[widest], values <= ordered[widest]
    often = (above[1:] & below[:-1]).sum(axis=0) >= _FLICKERS
    sizes[coarse] = rises[widest] * often
    return sizes


def departure_sizes(rows: Floats, ordered: Floats) -> Floats:
    """In columns that nearly always hold one value, the median distance of the others from it."""
    low, high = sorted_quantiles(ordered, 0.1, 0.9)
    sizes = np.zeros(rows.shape[1])
    for column in np.flatnonzero(low == high):
        away = abs(rows[:, column] - low[column])
        sizes[column] = np.median(away[away > 0]) if (away > 0).any() else 0
    return sizes
