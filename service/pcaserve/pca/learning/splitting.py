"""Finding the operating states in a history, and telling them from passing incidents."""

import numpy as np

from pcaserve.pca.arrays import Flags, Floats, Integers
from pcaserve.pca.learning.cells import survey, tamed
from pcaserve.pca.learning.estimation import leading_axes

_MOST_GROUPS = 12
_PRINCIPAL_DIRECTIONS = 4
# Values are cut into bins of equal count: fine ones find small groups, and coarse ones find a
# valley that holds a few rows in transit.
_BIN_COUNTS = (64, 16)
# With fewer rows in a bin, chance alone makes valleys.
_LEAST_BIN_ROWS = 5
# A valley is a bin this many times as wide as the two next to it, on either side. Two normal
# groups pass when their means are about 7 deviations apart.
_VALLEY = 4.0

_LEAST_REGIME_ROWS = 30
_MAJOR_SHARE, _MINOR_SHARE = 1 / 3, 0.05
# A group that came once must have this many rows for each of the largest group's.
_LONE_RATIO = 0.2
# Under `robust`, only a rival of the largest group is not a cluster of outliers.
_RIVAL_RATIO = 0.6
_RECURRING_EPISODES, _LASTING_ROWS = 3, 5


def find_regimes(rows: Floats, points: Floats, robust: bool) -> list[Integers]:
    """The rows of each operating state, largest first. Rows in none are set aside.

    `points` are the same rows, dithered and with their gaps filled.
    """
    groups = sorted(_split(points), key=len, reverse=True)
    if len(groups) == 1:
        return groups
    if robust:
        return [group for group in groups if len(group) >= _RIVAL_RATIO * len(groups[0])]
    still = [_still_share(rows[group]) for group in groups]
    regimes = [
        group
        for group, share in zip(groups, still, strict=True)
        if _is_regime(group, len(rows), len(groups[0]), frozen=share > (1 + min(still)) / 2)
    ]
    if sum(map(len, regimes)) < (1 - _MAJOR_SHARE) * len(rows):
        return [np.arange(len(rows))]  # when incidents are the rule, they are normal operation
    return regimes


def _is_regime(group: Integers, n: int, largest: int, frozen: bool) -> bool:
    """Whether live rows should be expected in this state."""
    size, episodes = len(group), 1 + np.count_nonzero(np.diff(group) > 1)
    if size >= _MAJOR_SHARE * n:
        return True
    if size < _LEAST_REGIME_ROWS:
        return False
    if episodes >= _RECURRING_EPISODES:
        return size >= _MINOR_SHARE * n or size >= _LASTING_ROWS * episodes
    is_current = group[-1] == n - 1 and size >= _MINOR_SHARE * n
    return not frozen and bool(is_current or size >= _LONE_RATIO * largest)


def _still_share(rows: Floats) -> float:
    """The share of the columns that mostly hold one value, as they do in a shutdown."""
    ordered = np.sort(survey(rows), axis=0)
    return float(np.mean(ordered[len(ordered) // 4] == ordered[len(ordered) * 3 // 4]))


def _split(points: Floats) -> list[Integers]:
    pending, groups = [np.arange(len(points))], list[Integers]()
    while pending:
        group = pending.pop(0)
        side = None
        if len(groups) + len(pending) + 1 < _MOST_GROUPS:
            side = _cut(points if len(group) == len(points) else points[group])
        if side is None:
            groups.append(group)
        else:
            pending += [group[side], group[~side]]
    return groups


def _cut(points: Floats) -> Flags | None:
    """One side of the deepest valley along any column or leading principal direction."""
    if len(points) < min(_BIN_COUNTS) * _LEAST_BIN_ROWS:
        return None
    z = tamed(points)
    surveyed = survey(z)
    _, axes = leading_axes(surveyed - surveyed.mean(axis=0), _PRINCIPAL_DIRECTIONS)
    principal = z @ axes.T
    ordered = np.sort(np.vstack([survey(points).T, survey(principal).T]), axis=1)
    depth, direction, middle = max(_deepest_valley(ordered, bins) for bins in _BIN_COUNTS)
    if depth < _VALLEY:
        return None
    width = points.shape[1]
    return (points[:, direction] if direction < width else principal[:, direction - width]) < middle


def _deepest_valley(ordered: Floats, bins: int) -> tuple[float, int, float]:
    """Depth, line and position, among lines of sorted values."""
    n = ordered.shape[1]
    edges = ordered[:, np.linspace(0, n - 1, min(bins, n // _LEAST_BIN_ROWS) + 1).astype(np.int64)]
    low, high = edges[:, 2:-3], edges[:, 3:-2]
    flanks = np.maximum(low - edges[:, :-5], edges[:, 5:] - high)
    depths = (high - low) / np.where(flanks > 0, flanks, np.inf)
    line, place = np.unravel_index(depths.argmax(), depths.shape)
    return float(depths[line, place]), int(line), float(low[line, place] + high[line, place]) / 2
