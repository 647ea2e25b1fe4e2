"""Scoring rows in time order: each given the rows before it, smoothed, and checked for sticking."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from pcaserve.pca.arrays import Flags, Floats, Integers
from pcaserve.pca.detection.baseline import CERTAIN_SCORE, Baseline, Match, Regime
from pcaserve.pca.detection.gaussian import DENSE_COLUMNS, Gaussian, has_gaps
from pcaserve.pca.detection.tail import REFERENCE_RATE, Tail

Array = TypeVar("Array", Floats, Integers)

LAGS = 2
# The newest row's weight in the moving average.
SMOOTHING = 0.1
# 0.9 to this power is below float64's rounding.
_MEMORY = 512
# A surprise this many times its limit is flagged at once.
_GROSS = 2.0
# So is a row this many times its limit by itself: in a slow process, a lasting fault is soon no
# surprise.
_LONE = 2.0
# A row with this score is no basis for predicting the next.
_WILD_SCORE = 100.0


@dataclass(frozen=True)
class SeriesState:
    """Where a series stands, in terms that hold for any model of the same columns."""

    level: float  # the moving average of the surprises; 1 is usual
    past: Floats  # LAGS × d: the last rows as they came, NaN where there were none
    repeats: Floats  # d: how often each column has repeated its last value
    blame: Floats  # d: the moving average of each column's weight, while causes are asked for

    @classmethod
    def start(cls, width: int) -> "SeriesState":
        return cls(1.0, np.full((LAGS, width), np.nan), np.zeros(width), np.zeros(width))

    @classmethod
    def from_array(cls, values: Floats, width: int) -> "SeriesState | None":
        if values.shape != (1 + (LAGS + 2) * width,) or np.isinf(values).any():
            return None
        sizes, past = values[: 1 + 2 * width], values[1 + 2 * width :].reshape(LAGS, width)
        if not sizes.min() >= 0:
            return None
        return cls(float(sizes[0]), past, sizes[1 : 1 + width], sizes[1 + width :])

    def to_array(self) -> Floats:
        """1 + 4d numbers, of which some may be NaN."""
        return np.concatenate([[self.level], self.repeats, self.blame, self.past.ravel()])


@dataclass(frozen=True)
class Dynamics:
    """How the rows of one regime follow each other."""

    windows: Gaussian  # of LAGS + 1 consecutive rows, side by side
    usual: float  # the median held-out distance of a row given its past

    def distance(self, windows: Floats) -> Floats:
        """The last row's distance given the others, as if complete. Gaps may be anywhere."""
        if windows.shape[1] <= DENSE_COLUMNS and not has_gaps(windows):
            news = (windows - self.windows.mean).dot(self._news)
            return np.asarray(np.vecdot(news, news))
        joint, past, split = self.windows, self._past, len(self._past.mean)
        whole = joint.distance(joint.fill(windows))
        distance = np.maximum(whole - past.distance(past.fill(windows[:, :split])), 0)
        return np.asarray(distance / _observed_share(windows[:, split:], joint.varies[split:]))

    @cached_property
    def _news(self) -> Floats:
        """The part of the whitener that the last row can move. The rest measures its past."""
        whitener, width = self.windows.whitener(), len(self.windows.mean) // (LAGS + 1)
        last = whitener[-width:][self.windows.varies[-width:]]
        return np.asarray(whitener @ np.linalg.qr(last.T).Q)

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
        gains = np.array([_lone_gain(regime, rate) for regime in baseline.regimes])
        alone = np.maximum(match.score * gains[match.regime], CERTAIN_SCORE * match.certain)
        score, after, overrun = self._advance(known, surprise, alone[LAGS:], rate, state)
        return score, np.broadcast_to(overrun > 1, rows.shape), after

    def score_steady(
        self, baseline: Baseline, known: Floats, scores: Floats, rate: float, state: SeriesState
    ) -> tuple[Floats, SeriesState] | None:
        """The same for complete rows, below the state's past, with a line of `scores` per regime.

        None unless all are in one regime that has dynamics, and none is wild.
        """
        index = 0
        if len(scores) > 1:
            regimes = scores.argmin(axis=0)
            index = regimes[0]
            if np.count_nonzero(regimes != index):
                return None
        dynamics, own = self.dynamics[index], scores[index]
        if dynamics is None or np.count_nonzero(own >= _WILD_SCORE):
            return None
        surprise = dynamics.distance(stack(known)) / dynamics.usual
        alone = own[LAGS:] * _lone_gain(baseline.regimes[index], rate)
        return self._advance(known, surprise, alone, rate, state)[:2]

    def _advance(
        self, known: Floats, surprise: Floats, alone: Floats, rate: float, state: SeriesState
    ) -> tuple[Floats, SeriesState, Floats]:
        """The scores, the next state, and each cell's repeats over the most that it may have."""
        levels = smooth(surprise, self.cap, state.level)
        score = np.maximum(
            levels / self.levels.limit(rate), surprise / (_GROSS * self.surprises.limit(rate))
        )
        score = np.maximum(score, alone)
        repeats = overrun = self._zeros
        if np.count_nonzero(known[LAGS:] == known[LAGS - 1 : -1]):
            counts = count_repeats(known[LAGS - 1 :], state.repeats)
            repeats, overrun = counts[-1].copy(), counts * self._repeat_gain
            if np.count_nonzero(stuck := overrun > 1):
                score = np.maximum(score, (overrun * stuck).max(axis=1))
        past = known[-LAGS:].copy()
        return score, SeriesState(float(levels[-1]), past, repeats, self._zeros), overrun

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
    def _zeros(self) -> Floats:
        return np.zeros(len(self.most_repeats))

    @cached_property
    def _repeat_gain(self) -> Floats:
        return 1 / np.where(self.most_repeats > 0, self.most_repeats, np.inf)


def _lone_gain(regime: Regime, rate: float) -> float:
    """From a row's score by itself, at the reference rate, to its part in a temporal score."""
    return regime.limit(REFERENCE_RATE) / regime.limit(rate) / _LONE


def stack(rows: Array) -> Array:
    """Each row from the third on, with the rows before it to its left."""
    if len(rows) == LAGS + 1:
        return rows.reshape(1, -1)
    return np.hstack([rows[lag : len(rows) - LAGS + lag] for lag in range(LAGS + 1)])


def _observed_share(rows: Floats, varies: Flags) -> Floats | float:
    if not has_gaps(rows):
        return 1.0
    total = max(int(varies.sum()), 1)
    return np.asarray(np.maximum(total - (np.isnan(rows) & varies).sum(axis=1), 1) / total)


def smooth(surprise: Floats, cap: float, level: float) -> Floats:
    return moving_average(np.minimum(surprise, cap), min(level, cap))


def moving_average(values: Floats, level: float | Floats) -> Floats:
    """The exponential one, down the rows, that goes on from `level`.

    Each round doubles the number of past terms in every sum, so there is no loop over rows.
    """
    levels = SMOOTHING * values
    levels[0] += (1 - SMOOTHING) * level
    step = 1
    while step < min(len(levels), _MEMORY):
        levels[step:] += (1 - SMOOTHING) ** step * levels[:-step]
        step *= 2
    return levels


def count_repeats(rows: Floats, before: Floats) -> Floats:
    """For every cell below the first row, how many times in a row its value has come again."""
    steps = np.arange(1.0, len(rows))[:, None]
    last_change = np.where(rows[1:] == rows[:-1], -before, steps)
    repeats: Floats = steps - np.maximum.accumulate(last_change, axis=0)
    return repeats
