"""What a bounded number of rows shows of each column: its sorted values, and a robust unit."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import numpy as np

from pcaserve.pca.arrays import Floats, Integers
from pcaserve.pca.blocks import slices
from pcaserve.pca.parallel import in_parallel

Array = TypeVar("Array", Floats, Integers)

# Rows enough to judge a column's spread and steps.
_SURVEYED_ROWS = 1024
# Columns are turned and sorted 512 kB at a time, which stays in cache.
_SORTED_CELLS = 2**16
# Deviations in the span from a normal distribution's 10th to its 90th percentile.
_DEVIATIONS_IN_SPAN = 2.563
# Robust deviations beyond which a cell is simply far, so that no one cell decides a comparison.
FAR = 4.0


def pick(rows: Floats, positions: Integers) -> Floats:
    """The rows at these ascending positions, with no copy in the usual case that they are all."""
    return rows if len(positions) == len(rows) else rows[positions]


def survey(rows: Array) -> Array:
    """A bounded number of the rows. They are drawn, as a stride could keep step with a cycle."""
    if len(rows) <= _SURVEYED_ROWS:
        return rows
    return rows[_drawn(len(rows))]


@lru_cache(maxsize=16)
def _drawn(n: int) -> Integers:
    return np.sort(np.random.default_rng(0).choice(n, _SURVEYED_ROWS, replace=False))


def sorted_columns(rows: Floats) -> Floats:
    """A line for each column: its surveyed values, ascending, with any gaps last."""
    columns = survey(rows).T
    ordered = np.empty(columns.shape)

    def sort(where: slice) -> None:
        ordered[where] = columns[where]
        ordered[where].sort(axis=1)

    strips = slices(len(columns), _SORTED_CELLS // columns.shape[1] + 1)
    list(in_parallel(sort, strips, min(columns.size, _SORTED_CELLS)))
    return ordered


def quantiles(rows: Floats, *shares: float) -> Floats:
    """A line for each share, of each column's observed values."""
    return sorted_quantiles(sorted_columns(rows), *shares)


def sorted_quantiles(ordered: Floats, *shares: float) -> Floats:
    last = np.full(len(ordered), ordered.shape[1] - 1)
    if np.isnan(ordered[:, -1]).any():
        last = np.maximum(last - np.isnan(ordered).sum(axis=1), 0)
    return ordered[np.arange(len(ordered)), np.rint(np.outer(shares, last)).astype(np.int64)]


@dataclass(frozen=True)
class RobustUnits:
    """Deviations from each column's median, in a unit that gross cells do not move."""

    median: Floats
    gain: Floats  # 0 where a column mostly holds one value

    @classmethod
    def of(cls, ordered: Floats) -> "RobustUnits":
        """From the rows' `sorted_columns`."""
        low, middle, high = sorted_quantiles(ordered, 0.1, 0.5, 0.9)
        return cls(middle, _DEVIATIONS_IN_SPAN / np.where(high > low, high - low, np.inf))

    def measure(self, rows: Floats) -> Floats:
        z = rows - self.median
        z *= self.gain
        return z

    def tame(self, rows: Floats) -> Floats:
        z = self.measure(rows)
        return np.clip(z, -FAR, FAR, out=z)
