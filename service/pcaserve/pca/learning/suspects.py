"""Listing the gross rows of a whole upload, of which the detector saw only a sample."""

import numpy as np

from pcaserve.pca.arrays import Flags, Floats, Integers
from pcaserve.pca.learning.history import History
from pcaserve.pca.learning.surveys import pick, survey
from pcaserve.pca.rows import Rows
from pcaserve.pca.sources import pieces
from pcaserve.pca.summary import Summary

# Under `robust`, a row that so few normal rows would match does not steer the components.
_OUTLYING_RATE = 1e-4
# Otherwise a row is listed at twice the limit for this rate, which clean rows hardly ever reach.
_GROSS_RATE, _GROSS_SCORE = 1e-6, 2.0
# A pass over more cells than this is made only on a sign of dirt: suspects in the sample, or a
# column that varies this much more in all rows than in the sample.
_ALWAYS_SEARCHED_CELLS, _TELLING_DEVIATION = 20_000_000, 1.1


def find_suspects(rows: Rows, history: History, summary: Summary | None, robust: bool) -> Integers:
    """Positions among `rows`, which are the last rows of the history."""
    (n, d), sample = rows.shape, history.sample
    positions = sample.positions - (sample.n_rows - n)
    found = [positions[history.suspects]]
    if robust:
        found += [start + _over(history, piece, _OUTLYING_RATE, 1) for start, piece in pieces(rows)]
    elif np.count_nonzero(positions >= 0) < n and (
        n * d <= _ALWAYS_SEARCHED_CELLS or len(found[0]) or _shows_dirt(history, summary)
    ):
        normal = survey(pick(history.rows, history.normal))
        low, high = np.fmin.reduce(normal), np.fmax.reduce(normal)
        low, high = low - (high - low) / 2, high + (high - low) / 2
        for start, piece in pieces(rows):
            outside: Flags = (piece < low) | (piece > high)
            if outside.any():
                far = np.flatnonzero(outside.any(axis=1))
                found.append(start + far[_over(history, piece[far], _GROSS_RATE, _GROSS_SCORE)])
    suspects = np.unique(np.concatenate(found))
    return suspects[suspects >= 0]


def _over(history: History, rows: Floats, rate: float, score: float) -> Integers:
    return np.flatnonzero(~(history.baseline.match(rows, rate).score <= score))  # NaN is over


def _shows_dirt(history: History, summary: Summary | None) -> bool:
    if summary is None:
        return True
    sampled = np.maximum(history.rows.std(axis=0), summary.rounding)
    return not (summary.deviation <= _TELLING_DEVIATION * sampled).all()
