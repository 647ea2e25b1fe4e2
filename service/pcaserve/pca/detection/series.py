"""Scoring rows in time order: each given the rows before it, smoothed, and checked for sticking."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcaserve.pca.arrays import Flags, Floats, Integers
from pcaserve.pca.detection.baseline import CERTAIN_SCORE, Baseline, Match
from pcaserve.pca.detection.gaussian import Gaussian, has_gaps
from pcaserve.pca.detection.tail import REFERENCE_RATE, Tail

LAGS = 2
# The newest row's weight in the moving average.
_SMOOTHING = 0.1
# 0.9 to this power is below float64's rounding.
_MEMORY = 512
# A surprise this many times its limit is flagged at once.
_GROSS = 2.0
# A row with this score is no basis for predicting the next.
_WILD_SCORE = 100.0


@dataclass(frozen=True)
class SeriesState:
    """Where a series stands, in terms that hold for any model of the same columns."""

    level: float  # the moving average of the surprises; 1 is usual
    past: Floats  # LAGS × d: the last rows as they came, NaN where there were none
    repeats: Floats  # d: how often each column has repeated its last value

    @classmethod
    def start(cls, width: int) -> "SeriesState":
        return cls(1.0, np.full((LAGS, width), np.nan), np.zeros(width))

    @classmethod
    def from_array(cls, values: Floats, width: int) -> "SeriesState | None":
        if values.shape != (1 + (LAGS + 1) * width,) or np.isinf(values).any():
            return None
        counts, past = values[: 1 + width], values[1 + width :].reshape(LAGS, width)
        return cls(float(counts[0]), past, counts[1:]) if (counts >= 0).all() else None

    def to_array(self) -> Floats:
        """1 + 3d numbers, of which some may be NaN."""
        return np.concatenate([[self.level], self.repeats, self.past.ravel()])


@dataclass(frozen=True)
class Dynamics:
    """How the rows of one regime follow each other."""

    windows: Gaussian  # of LAGS + 1 consecutive rows, side by side
    usual: float  # the median held-out distance of a row given its past

    def distance(self, windows: Floats) -> Floats:
        """The last row's distance given the others, as if complete. Gaps may be anywhere."""
        joint, past, split = self.windows, self._past, len(self._past.mean)
        whole = joint.distance(joint.fill(windows))
        distance = np.maximum(whole - past.distance(past.fill(windows[:, :split])), 0)
        return np.asarray(distance / _observed_share(windows[:, split:], joint.varies[split:]))

    @cached_property
    def _past(self) -> Gaussian:
        return self.windows.leading_columns(len(self.windows.mean) // (LAGS + 1) * LAGS)


@dataclass(frozen=True)
class Series:
    dynamics: tuple[Dynamics | None, ...]  # for each regime; None where its rows are scattered
    surprises: Tail
    cap: float  # no surprise enters the average larger, so a flag clears soon after its fault
    levels: Tail
    most_repeats: Floats  # d: more than this is a stuck sensor; 0 where a column may rest

    def score(
        self, baseline: Baseline, rows: Floats, rate: float, state: SeriesState
    ) -> tuple[Floats, Flags, SeriesState]:
        """Each row's score, its stuck cells, and the state after the last row."""
        known = np.concatenate([state.past, rows])
        surprise, match = self.surprise(baseline, known)
        levels = smooth(surprise, self.cap, state.level)
        repeats = count_repeats(known[LAGS - 1 :], state.repeats)
        overrun = repeats * self._repeat_gain
        worst = overrun.max(axis=1)
        score = np.maximum(
            levels / self.levels.limit(rate), surprise / (_GROSS * self.surprises.limit(rate))
        )
        score = np.maximum(score, CERTAIN_SCORE * match.certain[LAGS:])
        score = np.maximum(score, worst * (worst > 1))
        after = SeriesState(float(levels[-1]), known[-LAGS:].copy(), repeats[-1].copy())
        return score, overrun > 1, after

    def surprise(self, baseline: Baseline, known: Floats) -> tuple[Floats, Match]:
        """For all rows but the first LAGS. One with no usable past is judged by itself."""
        match = baseline.match(known, REFERENCE_RATE)
        regimes = match.regime[LAGS:]
        steady = np.where(match.score < _WILD_SCORE, match.regime, -1)
        follows = (stack(steady[:, None])[:, :LAGS] == regimes[:, None]).all(axis=1)
        surprise, rows = np.empty(len(regimes)), known[LAGS:]
        for index, dynamics in enumerate(self.dynamics):
            regime, alone = baseline.regimes[index], regimes == index
            if dynamics and (given := alone & follows).any():
                surprise[given] = dynamics.distance(stack(known)[given]) / dynamics.usual
                alone &= ~follows
            if alone.any():
                share = _observed_share(rows[alone], regime.gaussian.varies)
                surprise[alone] = match.distance[LAGS:][alone] / share / regime.usual
        if has_gaps(rows):  # fewer cells make a noisier surprise, which would raise false alarms
            share = _observed_share(rows, baseline.regimes[0].gaussian.varies)
            surprise = 1 + (surprise - 1) * np.sqrt(share)
        return surprise, match

    @cached_property
    def _repeat_gain(self) -> Floats:
        return 1 / np.where(self.most_repeats > 0, self.most_repeats, np.inf)


def stack(rows: Floats | Integers) -> Floats:
    """Each row from the third on, with the rows before it to its left."""
    return np.hstack([rows[lag : len(rows) - LAGS + lag] for lag in range(LAGS + 1)])


def _observed_share(rows: Floats, varies: Flags) -> Floats | float:
    if not has_gaps(rows):
        return 1.0
    total = max(int(varies.sum()), 1)
    return np.asarray(np.maximum(total - (np.isnan(rows) & varies).sum(axis=1), 1) / total)


def smooth(surprise: Floats, cap: float, level: float) -> Floats:
    """The exponential moving average that goes on from `level`.

    Each round doubles the number of past terms in every sum, so there is no loop over rows.
    """
    levels = _SMOOTHING * np.minimum(surprise, cap)
    levels[0] += (1 - _SMOOTHING) * min(level, cap)
    step = 1
    while step < min(len(levels), _MEMORY):
        levels[step:] += (1 - _SMOOTHING) ** step * levels[:-step]
        step *= 2
    return levels


def count_repeats(rows: Floats, before: Floats) -> Floats:
    """For every cell below the first row, how many times in a row its value has come again."""
    steps = np.arange(1.0, len(rows))[:, None]
    last_change = np.where(rows[1:] == rows[:-1], -before, steps)
    repeats: Floats = steps - np.maximum.accumulate(last_change, axis=0)
    return repeats
