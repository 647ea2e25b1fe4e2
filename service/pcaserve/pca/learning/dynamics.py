"""Learning how rows follow each other, for a temporal model."""

import numpy as np

from pcaserve.pca.arrays import Flags, Floats, Integers
from pcaserve.pca.detection.baseline import LEAST_DISTANCE
from pcaserve.pca.detection.series import (
    LAGS,
    Dynamics,
    Series,
    count_repeats,
    smooth,
    stack,
)
from pcaserve.pca.detection.tail import Tail
from pcaserve.pca.learning.cells import gap_factor
from pcaserve.pca.learning.estimation import Estimate, estimate
from pcaserve.pca.learning.history import History

_LEAST_WINDOWS = 30
# A sensor is stuck when it holds a value this many times longer than it ever did in training,
# and for at least this many rows.
_STUCK_FACTOR, _LEAST_STUCK_ROWS = 4, 10
# A column that once rested for this share of the rows may rest for any time.
_RESTING_SHARE = 0.2


def learn_series(history: History) -> Series:
    positions = history.sample.positions
    surprises, dynamics = np.full(len(positions), np.nan), list[Dynamics | None]()
    for screened, regime in zip(history.regimes, history.baseline.regimes, strict=True):
        members, rows = screened.members, history.rows[screened.members]
        surprises[members] = screened.held_out / regime.usual
        whole = has_past(positions[members])
        if whole.sum() < _LEAST_WINDOWS or not regime.gaussian.n_varying:
            dynamics.append(None)
            continue
        fit = estimate(stack(screened.points)[whole], history.sample.epsilon)
        held_out = _held_out(fit, stack(rows)[whole])
        usual = max(float(np.median(held_out)), LEAST_DISTANCE)
        surprises[members[LAGS:][whole]] = held_out / usual
        dynamics.append(Dynamics(fit.gaussian, usual))
    normal = history.normal
    repeats = most_repeats(history.rows[normal])
    return Series(tuple(dynamics), *series_tails(surprises[normal]), repeats)


def _held_out(fit: Estimate, windows: Floats) -> Floats:
    folds = [(where, Dynamics(gaussian, 1.0)) for where, gaussian in fit.folds]

    def measure(some: Floats) -> Floats:
        return np.concatenate([dynamics.distance(some[where]) for where, dynamics in folds])

    distances = measure(windows)
    return distances * gap_factor(measure, windows, distances)


def reset_series(series: Series, history: History) -> Series:
    """The same dynamics, with limits from a history that they were not fitted to."""
    normal, positions = history.normal, history.sample.positions
    rows = np.full((LAGS + len(positions), history.rows.shape[1]), np.nan)
    rows[LAGS + normal] = history.rows[normal]
    surprises, _ = series.surprise(history.baseline, rows)
    # After a break in the sample, the rows above are not the rows before.
    unbroken = np.concatenate([np.ones(LAGS, dtype=bool), has_past(positions)])
    tails = series_tails(
        surprises[normal[unbroken[normal]]] if unbroken[normal].any() else surprises[normal]
    )
    repeats = most_repeats(history.rows[normal])
    repeats = np.maximum(repeats, series.most_repeats) * (repeats * series.most_repeats > 0)
    return Series(series.dynamics, *tails, repeats)


def has_past(positions: Integers) -> Flags:
    """For each row from the third on, whether the rows before it came right before it."""
    return positions[LAGS:] - positions[:-LAGS] == LAGS


def series_tails(surprises: Floats) -> tuple[Tail, Tail]:
    """The tails of normal rows' surprises, in time order, and of their moving average."""
    tail = Tail.of(np.maximum(surprises, LEAST_DISTANCE))
    return tail, Tail.of(smooth(surprises, tail, 1.0))


def most_repeats(rows: Floats) -> Floats:
    held = count_repeats(rows, np.zeros(rows.shape[1])).max(axis=0, initial=0) + 1
    allowed = np.maximum(_STUCK_FACTOR * held, _LEAST_STUCK_ROWS)
    return np.where(held < _RESTING_SHARE * len(rows), allowed, 0.0)
