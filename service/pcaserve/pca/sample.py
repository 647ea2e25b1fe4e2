"""A bounded, repeatable sample of the training rows, in runs of neighbours."""

from dataclasses import dataclass

import numpy as np

from pcaserve.pca.arrays import Floats, Integers

# 8,192 rows put a 1% limit within about a tenth of its rate. Wider data gets 16 MB, or 256 rows.
_MOST_ROWS, _MOST_CELLS, _LEAST_ROWS = 8192, 2**21, 256
# Runs keep what a temporal model needs; there must be enough of them to cover the history.
_RUN_ROWS, _LEAST_RUNS = 64, 32


@dataclass(frozen=True)
class Sample:
    rows: Floats  # NaN is a gap
    positions: Integers  # of each row among all rows, ascending
    n_rows: int  # how many rows there are in all
    weight: float  # their weight: n_rows until they are faded
    epsilon: float

    def faded(self, factor: float) -> "Sample":
        return Sample(self.rows, self.positions, self.n_rows, self.weight * factor, self.epsilon)


def capacity(width: int) -> int:
    return min(max(_MOST_CELLS // width, _LEAST_ROWS), _MOST_ROWS)


def choose_runs(n: int, size: int) -> Integers:
    """At most `size` of n positions: one run in each of as many equal stretches.

    A run's place in its stretch is drawn, lest the runs keep step with a cycle in the data.
    """
    if size >= n or not size:
        return np.arange(min(n, size))
    length = min(_RUN_ROWS, max(size // _LEAST_RUNS, 1))
    count = size // length
    edges = np.arange(count + 1) * n // count
    starts = np.random.default_rng(0).integers(edges[:-1], edges[1:] - length, endpoint=True)
    starts[-1] = n - length  # the newest rows show the state that live rows will be in
    return (starts[:, None] + np.arange(length)).ravel()


def merge_samples(earlier: Sample, later: Sample) -> Sample:
    """A sample of both sets of rows, to which each gives in proportion to its weight."""
    weight = earlier.weight + later.weight
    density = min(
        capacity(earlier.rows.shape[1]) / weight,
        *(len(part.rows) / part.weight for part in (earlier, later)),
    )
    old, new = (
        choose_runs(len(part.rows), round(density * part.weight)) for part in (earlier, later)
    )
    return Sample(
        np.concatenate([earlier.rows[old], later.rows[new]]),
        np.concatenate([earlier.positions[old], earlier.n_rows + later.positions[new]]),
        earlier.n_rows + later.n_rows,
        weight,
        max(earlier.epsilon, later.epsilon),
    )
