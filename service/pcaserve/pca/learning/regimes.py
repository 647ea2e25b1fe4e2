"""Telling operating states, in which live rows are expected, from incidents."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcaserve.pca.arrays import Flags, Floats, Integers
from pcaserve.pca.detection.tail import REFERENCE_RATE
from pcaserve.pca.learning.estimation import full_distance
from pcaserve.pca.learning.gaps import borrow
from pcaserve.pca.learning.screening import Screened, screen
from pcaserve.pca.learning.splitting import MOST_GROUPS, split
from pcaserve.pca.learning.steps import departure_sizes, dither, flicker_sizes, step_sizes
from pcaserve.pca.learning.surveys import pick, quantiles, sorted_columns, survey

# Rows enough for a regime's own mean, covariance and limit. One that recurs may have half.
_LEAST_ROWS = 30
_MAJOR_SHARE, _MINOR_SHARE = 1 / 3, 0.05
_RECURRING_EPISODES, _STRAY_SHARE = 3, 0.1
# A rarer state recurs if its episodes last this many rows on average. Shorter ones are spikes.
_LASTING_ROWS = 5
# A group that came once must have this many rows for each of the main state's.
_LONE_RATIO = 0.2
# Under `robust`, only a rival of the largest group is not a cluster of outliers.
_RIVAL_RATIO = 0.6


def learn_regimes(rows: Floats, epsilon: float, robust: bool) -> list[Screened]:
    """Each operating state's fit, largest first. Rows in none of them are set aside."""
    fitter, everything = _Fitter(rows, epsilon, robust), np.arange(len(rows))
    groups = split(rows, dither(fitter.filled, fitter.steps))
    if robust:
        kept = [group for group in groups if len(group) >= _RIVAL_RATIO * len(groups[0])]
        return [fitter.fit(group, kept) for group in kept]
    kept = [group for group in groups if group is groups[0] or _is_state(rows, group, groups[0])]
    if sum(map(len, kept)) < (1 - _MAJOR_SHARE) * len(rows):
        kept = [everything]  # where incidents are the rule, they are normal operation
    if len(kept) == 1:
        kept = [_with_edges(kept[0], len(rows))]
    regimes = [fitter.fit(group, kept) for group in kept]
    # What screening dropped may be a state that no single direction showed.
    dropped = np.setdiff1d(kept[0], regimes[0].members, assume_unique=True)
    while len(regimes) < MOST_GROUPS and _is_state(rows, dropped, regimes[0].members):
        regime = fitter.fit(dropped, [*kept, dropped])
        if _would_hide(regime, regimes[0]):
            break
        regimes.append(regime)
        dropped = np.setdiff1d(dropped, regime.members, assume_unique=True)
    if not regimes[0].is_steady and not any(_is_established(r, len(rows)) for r in regimes[1:]):
        # The plant keeps finding new states, so one broad regime serves better than many tight.
        end = regimes[0].members[-1] + 1
        current = (everything >= end) & _is_current(len(rows) - end, len(rows))
        return [fitter.fit(everything, [everything], spared=current)]
    return sorted(regimes, key=lambda regime: -len(regime.members))


@dataclass(frozen=True)
class _Fitter:
    rows: Floats
    epsilon: float
    robust: bool

    @cached_property
    def filled(self) -> Floats:
        return borrow(self.rows)

    @cached_property
    def ordered(self) -> Floats:
        return sorted_columns(self.rows)

    @cached_property
    def steps(self) -> Floats:
        return step_sizes(self.ordered)

    def fit(self, group: Integers, states: list[Integers], spared: Flags | None = None) -> Screened:
        steps = self._steps_in(group, states)
        regime = self._screen(group, steps, spared)
        if steps.any() and len(regime.members) < len(group):
            # A column that moved only in the gross rows is a constant, not a switch.
            without = self._steps_in(regime.members, states)
            if ((steps > 0) & (without == 0)).any():
                return self._screen(group, without, spared)
        return regime

    def _screen(self, group: Integers, steps: Floats, spared: Flags | None) -> Screened:
        rows, filled = pick(self.rows, group), pick(self.filled, group)
        return screen(group, rows, filled, steps, self.epsilon, self.robust, spared)

    def _steps_in(self, group: Integers, states: list[Integers]) -> Floats:
        own = pick(self.rows, group)
        ordered = self.ordered if own is self.rows else sorted_columns(own)
        steps = self.steps if own is self.rows else step_sizes(ordered)
        steps = np.max([steps, flicker_sizes(own, steps), departure_sizes(own, ordered)], axis=0)
        if len(states) == 1:
            return np.asarray(steps)
        # A column that is constant in this state still steps as it does among all of them.
        among_all = step_sizes(sorted_columns(self.rows[survey(np.concatenate(states))]))
        return np.where(steps > 0, steps, among_all)


def _with_edges(group: Integers, n: int) -> Integers:
    """Add two rows at each end of the group's long absences.

    Screening finds them gross, and so follows each incident into its onset and its recovery.
    """
    bounds = np.concatenate([[-1], group, [n]])
    holes = np.flatnonzero(np.diff(bounds) > _LEAST_ROWS / 2)
    edges = [bounds[holes] + 1, bounds[holes] + 2, bounds[holes + 1] - 2, bounds[holes + 1] - 1]
    return np.union1d(group, edges) if len(holes) else group


def _is_state(rows: Floats, group: Integers, main: Integers) -> bool:
    """Whether live rows should be expected to look like this group."""
    n, size = len(rows), len(group)
    if size >= _MAJOR_SHARE * n:
        return True
    if size < _LEAST_ROWS / 2:
        return False
    (low, high), (main_low, main_high) = (
        quantiles(rows[survey(g)], 0.2, 0.8) for g in (group, main)
    )
    lively = main_low < main_high
    frozen, apart = (low == high) & lively, (high < main_low) | (main_high < low)
    if np.count_nonzero(apart) == np.count_nonzero(apart & frozen) == 1:
        return False  # one sensor died while the plant went on
    episodes = _count_episodes(group)
    if episodes >= _RECURRING_EPISODES:
        return bool(size >= min(_LASTING_ROWS * episodes, _MINOR_SHARE * n))
    if 2 * np.count_nonzero(frozen) > np.count_nonzero(lively):
        return False  # a shutdown
    is_last = group[-1] == n - 1 and _is_current(size, n)
    return bool(is_last or size >= max(_LEAST_ROWS, _LONE_RATIO * len(main)))


def _is_established(regime: Screened, n: int) -> bool:
    """Whether a state is too large and too steady to be one step of a wandering plant."""
    recurs = _count_episodes(regime.members) >= _RECURRING_EPISODES
    least = 2 * _MINOR_SHARE if recurs else _MAJOR_SHARE
    return regime.is_steady and len(regime.members) >= least * n


def _count_episodes(group: Integers) -> int:
    """A few stray rows, or a few holes, do not make one stretch into several."""
    strays = int(_STRAY_SHARE * len(group))
    if group[-1 - strays] - group[strays] < len(group):
        return 1
    return 1 + int(np.count_nonzero(np.diff(group) > 1))


def _is_current(size: int, n: int) -> bool:
    """Whether so many rows at the end are the state that live rows will start in."""
    return size >= max(_LEAST_ROWS, _MINOR_SHARE * n)


def _would_hide(regime: Screened, main: Screened) -> bool:
    """Whether a regime is so broad that it takes in the main one: then it is only scatter."""
    distances = full_distance(regime.gaussian, survey(main.points))
    return bool(np.median(distances) < regime.tail.limit(REFERENCE_RATE))
