"""Telling operating states, in which live rows are expected, from incidents."""

import numpy as np

from pcaserve.pca.arrays import Flags, Floats, Integers
from pcaserve.pca.learning.cells import quantiles
from pcaserve.pca.learning.splitting import RECURRING_EPISODES, count_episodes, split

# Rows enough for a regime's own mean, covariance and limit. One that recurs may have half.
_LEAST_ROWS = 30
_MAJOR_SHARE, _MINOR_SHARE = 1 / 3, 0.05
# A rarer state recurs if its episodes last this many rows on average. Shorter ones are spikes.
_LASTING_ROWS = 5
# A group that came once must have this many rows for each of the largest group's.
_LONE_RATIO = 0.2
# Under `robust`, only a rival of the largest group is not a cluster of outliers.
_RIVAL_RATIO = 0.6


def find_regimes(rows: Floats, points: Floats, robust: bool) -> list[Integers]:
    """The rows of each operating state, largest first. Rows in none are set aside."""
    groups = split(rows, points)
    if len(groups) == 1:
        return groups
    if robust:
        return [group for group in groups if len(group) >= _RIVAL_RATIO * len(groups[0])]
    # In a shutdown most columns hold one value, beyond those that always do.
    still = [np.mean(np.equal(*quantiles(rows[group], 0.25, 0.75))) for group in groups]
    regimes = [
        group
        for group, share in zip(groups, still, strict=True)
        if _is_regime(group, len(rows), len(groups[0]), frozen=share > (1 + min(still)) / 2)
    ]
    if sum(map(len, regimes)) < (1 - _MAJOR_SHARE) * len(rows):
        return [np.arange(len(rows))]  # where incidents are the rule, they are normal operation
    return regimes


def current_stretch(members: Integers, n: int) -> Flags:
    """The rows after the last of `members`, if they are enough to be the plant's present state."""
    start = members[-1] + 1
    return np.arange(n) >= (start if _is_current(n - start, n) else n)


def _is_current(size: int, n: int) -> bool:
    return size >= max(_LEAST_ROWS, _MINOR_SHARE * n)


def _is_regime(group: Integers, n: int, largest: int, frozen: bool) -> bool:
    size, episodes = len(group), count_episodes(group)
    if size >= _MAJOR_SHARE * n:
        return True
    if episodes >= RECURRING_EPISODES:
        return size >= max(min(_LASTING_ROWS * episodes, _MINOR_SHARE * n), _LEAST_ROWS / 2)
    if frozen:
        return False
    is_last = group[-1] == n - 1 and _is_current(size, n)
    return bool(is_last or size >= max(_LEAST_ROWS, _LONE_RATIO * largest))
