"""Cutting a history into groups of rows that have empty space between them."""

import numpy as np

from pcaserve.pca.arrays import Flags, Floats, Integers
from pcaserve.pca.learning.cells import RobustUnits, is_coarse, quantiles, survey
from pcaserve.pca.learning.estimation import leading_axes

_MOST_GROUPS, _LEAST_SPLIT_ROWS = 12, 50
_PRINCIPAL_DIRECTIONS = 4
# Sorted values are cut into at most this many bins of equal count, with at least this many rows.
_BINS, _LEAST_BIN_ROWS = 64, 5
# A valley is one bin, or a few where rows in transit lie in it, that is this many times as wide as
# the eighth of the rows on either side. Two normal groups pass at about 8 deviations apart.
_VALLEY_BINS, _VALLEY, _FLANK_SHARE = (1, 4), 4.0, 1 / 8
# Where a valley is judged by fewer bins on one side, chance makes valleys.
_LEAST_FLANK_BINS = 2
_VALLEYS_TRIED = 6
RECURRING_EPISODES = 3
# A visit or two to other values is a state if it moved this share of the columns. Otherwise it is
# a fault or a setpoint, and no reason to halve the rows that all other columns are learned from.
_WIDESPREAD = 0.1


def split(rows: Floats, points: Floats) -> list[Integers]:
    """The groups, largest first. `points` are the rows, dithered and with their gaps filled."""
    pending, groups = [np.arange(len(rows))], list[Integers]()
    while pending:
        group, side = pending.pop(0), None
        if len(group) >= _LEAST_SPLIT_ROWS and len(groups) + len(pending) + 1 < _MOST_GROUPS:
            side = _cut(rows, points, group)
        if side is None:
            groups.append(group)
        else:
            pending += [group[side], group[~side]]
    return sorted(groups, key=len, reverse=True)


def count_episodes(group: Integers) -> int:
    return 1 + int(np.count_nonzero(np.diff(group) > 1))


def _cut(rows: Floats, points: Floats, group: Integers) -> Flags | None:
    """One side of the deepest valley along a column or a leading principal direction."""
    surveyed = survey(group)
    seen = points[surveyed]
    units = RobustUnits.of(seen)
    z = units.tame(seen)
    _, axes = leading_axes(z - z.mean(axis=0), _PRINCIPAL_DIRECTIONS)
    # The space between a coarse column's levels is no valley.
    fine = np.flatnonzero(~is_coarse(np.sort(rows[surveyed].T, axis=1)))
    depths, middles = _valleys(np.sort(np.vstack([seen.T[fine], axes @ z.T]), axis=1))
    for line in np.argsort(-depths)[: min(np.count_nonzero(depths >= _VALLEY), _VALLEYS_TRIED)]:
        if line < len(fine):
            side: Flags = points[group, fine[line]] < middles[line]
        else:
            side = units.tame(points[group]) @ axes[line - len(fine)] < middles[line]
        crossings = np.count_nonzero(np.diff(side))
        is_visit = 1 < crossings < 2 * RECURRING_EPISODES - 1
        if not is_visit or _is_widespread(points[group], side):
            return side
    return None


def _valleys(ordered: Floats) -> tuple[Floats, Floats]:
    """The depth and the place of the best valley in each line of sorted values."""
    n = ordered.shape[1]
    bins = min(_BINS, n // _LEAST_BIN_ROWS)
    edges = ordered[:, np.arange(bins + 1) * (n - 1) // bins]
    places = []
    for span in _VALLEY_BINS:
        flank = max(int(_FLANK_SHARE * bins), _LEAST_FLANK_BINS, 2 * span)
        starts = np.arange(_LEAST_FLANK_BINS, bins - span - _LEAST_FLANK_BINS + 1)
        places.append(starts + np.array([[-flank], [0], [span], [span + flank]]))
    below, low, high, above = (edges[:, each] for each in np.clip(np.hstack(places), 0, bins))
    flanks = np.maximum(low - below, above - high)
    depths = (high - low) / np.where(flanks > 0, flanks, np.inf)
    best = np.arange(len(edges)), depths.argmax(axis=1)
    return depths[best], (low[best] + high[best]) / 2


def _is_widespread(points: Floats, side: Flags) -> bool:
    """Whether the two sides' usual ranges are apart in enough of the columns."""
    (low, high), (other_low, other_high) = (quantiles(points[s], 0.1, 0.9) for s in (side, ~side))
    return bool(np.mean((high < other_low) | (other_high < low)) >= _WIDESPREAD)
