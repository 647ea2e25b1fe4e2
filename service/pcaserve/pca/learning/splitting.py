"""Cutting a history into groups of rows that have empty space between them."""

import numpy as np
from scipy import linalg

from pcaserve.pca.arrays import Flags, Floats, Integers, column_means
from pcaserve.pca.detection.gaussian import DENSE_COLUMNS
from pcaserve.pca.learning.spectra import leading_axes
from pcaserve.pca.learning.steps import is_coarse
from pcaserve.pca.learning.surveys import RobustUnits, pick, sorted_columns, survey

MOST_GROUPS, _LEAST_SPLIT_ROWS = 12, 50
# Wider data is searched in evenly spaced columns: a state shows in many.
_SEARCHED_COLUMNS = 4096
_DIRECTIONS = 4
# With fewer rows for each column, some direction is slow by chance.
_ROWS_PER_COLUMN = 4
# Sorted values are cut into at most this many bins of equal count, with at least this many rows.
_BINS, _LEAST_BIN_ROWS = 64, 5
# A valley is one bin, or a few where rows in transit lie in it, that is this many times as wide as
# its flank on either side. Two normal groups pass at about 8 deviations apart.
_VALLEY_BINS, _VALLEY = (1, 4), 4.0
# A flank is this many rows, or this share if that is less.
_FLANK_ROWS, _FLANK_SHARE = 64, 1 / 8
# Where a valley is judged by fewer bins on one side, chance makes valleys.
_LEAST_FLANK_BINS = 2
# Added to the variance of the steps from row to row, so that the slow directions are well defined.
_STEP_RIDGE = 1e-4


def split(rows: Floats, points: Floats) -> list[Integers]:
    """The groups, largest first. `points` are the rows, dithered and with their gaps filled."""
    stride = (rows.shape[1] - 1) // _SEARCHED_COLUMNS + 1
    is_plain, rows = rows is points, rows[:, ::stride]
    points = rows if is_plain else points[:, ::stride]
    pending, groups = [np.arange(len(rows))], list[Integers]()
    while pending:
        group, side = pending.pop(0), None
        if len(group) >= _LEAST_SPLIT_ROWS and len(groups) + len(pending) + 1 < MOST_GROUPS:
            side = _cut(rows, points, group)
        if side is None:
            groups.append(group)
        else:
            pending += [group[side], group[~side]]
    return sorted(groups, key=len, reverse=True)


def _cut(rows: Floats, points: Floats, group: Integers) -> Flags | None:
    """One side of the deepest valley along a column, a principal direction or a slow one."""
    places = survey(np.arange(1, len(group)))
    seen = points[group[places]]
    ordered = sorted_columns(seen)
    units = RobustUnits.of(ordered)
    z = units.tame(seen)
    centred = z - column_means(z)
    axes = leading_axes(centred, _DIRECTIONS)[1]
    if z.shape[1] <= min(DENSE_COLUMNS, len(z) / _ROWS_PER_COLUMN):
        steps = z - units.tame(points[group[places - 1]])
        axes = np.vstack([axes, _slow_axes(centred, steps)])
    # The space between a coarse column's levels is no valley.
    fine = np.flatnonzero(
        ~is_coarse(ordered if rows is points else sorted_columns(rows[group[places]]))
    )
    lines = pick(ordered, fine), np.sort(axes @ z.T, axis=1)
    depths, middles = np.hstack([_valleys(each) for each in lines])
    if not len(depths) or depths.max() < _VALLEY:
        return None
    line = depths.argmax()
    if line < len(fine):
        return np.asarray(points[group, fine[line]] < middles[line])
    return np.asarray(units.tame(points[group]) @ axes[line - len(fine)] < middles[line])


def _slow_axes(centred: Floats, steps: Floats) -> Floats:
    """The directions that vary most over the history for how little they vary from row to row.

    States that last stand apart there, even where each column's noise hides them.
    """
    noise = steps.T @ steps + _STEP_RIDGE * len(steps) * np.eye(steps.shape[1])
    vectors = linalg.eigh(centred.T @ centred, noise, check_finite=False)[1]
    return np.asarray(vectors.T[-_DIRECTIONS:])


def _valleys(ordered: Floats) -> tuple[Floats, Floats]:
    """The depth and the place of the best valley in each line of sorted values."""
    n = ordered.shape[1]
    bins = min(_BINS, n // _LEAST_BIN_ROWS)
    edges = ordered[:, np.arange(bins + 1) * (n - 1) // bins]
    places = []
    for span in _VALLEY_BINS:
        flank = max(int(min(_FLANK_SHARE, _FLANK_ROWS / n) * bins), _LEAST_FLANK_BINS, 2 * span)
        starts = np.arange(_LEAST_FLANK_BINS, bins - span - _LEAST_FLANK_BINS + 1)
        places.append(starts + np.array([[-flank], [0], [span], [span + flank]]))
    below, low, high, above = (edges[:, each] for each in np.clip(np.hstack(places), 0, bins))
    flanks = np.maximum(low - below, above - high)
    depths = (high - low) / np.where(flanks > 0, flanks, np.inf)
    best = np.arange(len(edges)), depths.argmax(axis=1)
    return depths[best], (low[best] + high[best]) / 2
