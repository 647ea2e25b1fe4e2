"""Learning how rows follow each other, for a temporal model."""

from dataclasses import replace

import numpy as np

from pcaserve.pca.arrays import Flags, Floats, Integers
from pcaserve.pca.detection.baseline import LEAST_DISTANCE
from pcaserve.pca.detection.gaussian import Gaussian
from pcaserve.pca.detection.series import (
    LAGS,
    SMOOTHING,
    Dynamics,
    Series,
    count_repeats,
    smooth,
    stack,
)
from pcaserve.pca.detection.tail import REFERENCE_RATE, Tail
from pcaserve.pca.learning.estimation import estimate
from pcaserve.pca.learning.fences import brief, ordinary
from pcaserve.pca.learning.gaps import gap_factor
from pcaserve.pca.learning.history import History
from pcaserve.pca.learning.surveys import pick

_LEAST_WINDOWS = 30
# The cap comes from the bulk, so that spikes in training do not set the limit. It is raised until
# it is well above that limit, or no fault could lift the average over it.
_CAP, _CAP_QUANTILE, _HEADROOM = 2.5, 0.8, 1.25
# The variance of the surprises' mean is taken as this many times that of independent ones.
_DOUBT = 4.0
# A sensor is stuck when it holds a value this many times longer than it ever did in training,
# and for at least this many rows.
_STUCK_FACTOR, _LEAST_STUCK_ROWS = 4, 10
# A column that once rested for this share of a run of sampled rows may rest for any time.
_RESTING_SHARE = 0.2


def learn_series(history: History) -> Series:
    positions = history.sample.positions
    surprises, dynamics = np.full(len(positions), np.nan), list[Dynamics | None]()
    for screened, regime in zip(history.regimes, history.baseline.regimes, strict=True):
        members, rows = screened.members, pick(history.rows, screened.members)
        surprises[members] = screened.held_out / regime.usual
        chosen = np.flatnonzero(_has_past(positions[members]))
        if len(chosen) < _LEAST_WINDOWS or not regime.gaussian.n_varying:
            dynamics.append(None)
            continue
        gaussian, held_out = _fit_windows(screened.points, rows, chosen, history.sample.epsilon)
        # A spike in a slow sensor can be ordinary as a value, and gross as a step.
        if (spikes := brief(~ordinary(held_out), LAGS + 1)).any():
            spikes = np.convolve(spikes, np.ones(LAGS + 1))[: len(spikes)] > 0  # it is their past
            surprises[members[LAGS + chosen[spikes]]] = np.nan
            chosen = chosen[~spikes]
            gaussian, held_out = _fit_windows(screened.points, rows, chosen, history.sample.epsilon)
        usual = max(float(np.median(held_out)), LEAST_DISTANCE)
        surprises[members[LAGS + chosen]] = held_out / usual
        usual *= screened.caution
        dynamics.append(Dynamics(gaussian, usual))
    repeats = _most_repeats(history)
    return Series(tuple(dynamics), *_calibrated(surprises[~np.isnan(surprises)]), repeats)


def _fit_windows(
    points: Floats, rows: Floats, chosen: Integers, epsilon: float
) -> tuple[Gaussian, Floats]:
    """The Gaussian of the chosen windows, and each one's held-out distance given its past."""
    windows = pick(stack(rows), chosen)
    fit = estimate(windows if points is rows else pick(stack(points), chosen), epsilon)
    folds = [(where, Dynamics(gaussian, 1.0)) for where, gaussian in fit.folds]

    def measure(some: Floats) -> Floats:
        return np.concatenate([dynamics.distance(some[where]) for where, dynamics in folds])

    distances = measure(windows)
    return fit.gaussian, distances * gap_factor(measure, windows, distances)


def reset_series(series: Series, history: History) -> Series:
    """The same dynamics, with limits from a history that they were not fitted to."""
    normal, positions = history.normal, history.sample.positions
    rows = np.full((LAGS + len(positions), history.rows.shape[1]), np.nan)
    rows[LAGS + normal] = history.rows[normal]
    surprises, _ = series.surprise(history.baseline, rows)
    # After a break in the sample, the rows above are not the rows before.
    unbroken = np.concatenate([np.ones(LAGS, dtype=bool), _has_past(positions)])
    tails = _calibrated(
        surprises[normal[unbroken[normal]]] if unbroken[normal].any() else surprises[normal]
    )
    repeats = _most_repeats(history)
    repeats = np.maximum(repeats, series.most_repeats) * (repeats * series.most_repeats > 0)
    return Series(series.dynamics, *tails, repeats)


def _has_past(positions: Integers) -> Flags:
    """For each row from the third on, whether the rows before it came right before it."""
    return np.asarray(positions[LAGS:] - positions[:-LAGS] == LAGS)


def _calibrated(surprises: Floats) -> tuple[Tail, float, Tail]:
    """For normal rows' surprises in time order: their tail, their cap, and their average's tail."""
    surprises = np.maximum(surprises, LEAST_DISTANCE)
    cap = _CAP * float(np.quantile(surprises, _CAP_QUANTILE))
    while _HEADROOM * (levels := _levels(surprises, cap)).limit(REFERENCE_RATE) > cap:
        cap *= _HEADROOM
    return Tail.of(surprises), cap, levels


def _levels(surprises: Floats, cap: float) -> Tail:
    """A short series shows too little of how its average varies.

    So that is at least what independent surprises give, plus the doubt about their mean.
    """
    levels, capped = Tail.of(smooth(surprises, cap, 1.0)), Tail.of(np.minimum(surprises, cap))
    degrees = capped.degrees / (SMOOTHING / (2 - SMOOTHING) + _DOUBT / len(surprises))
    return replace(levels, mean=max(levels.mean, capped.mean), degrees=min(levels.degrees, degrees))


def _most_repeats(history: History) -> Floats:
    rows, positions = pick(history.rows, history.normal), history.sample.positions
    unbroken = len(rows) / (1 + np.count_nonzero(np.diff(positions) > 1))
    held = count_repeats(rows, np.zeros(rows.shape[1])).max(axis=0, initial=0) + 1
    allowed = np.maximum(_STUCK_FACTOR * held, _LEAST_STUCK_ROWS)
    return np.where(held < _RESTING_SHARE * unbroken, allowed, 0.0)
