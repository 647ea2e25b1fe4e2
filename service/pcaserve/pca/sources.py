"""Views of the training rows that a fit reads through. None holds more than a block."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pcaserve.errors import Invalid, listing
from pcaserve.pca.arrays import Floats, Integers
from pcaserve.pca.blocks import even_blocks
from pcaserve.pca.rows import Progress, Rows
from pcaserve.pca.sample import Sample, capacity, choose_runs

_PIECE_CELLS, _LEAST_PIECE_ROWS = 2**16, 32


class Tapped:
    """Rows that give up their sample and their progress during whichever pass reads them first."""

    def __init__(self, source: Rows, progress: Progress) -> None:
        self.shape, self.epsilon = source.shape, source.epsilon
        self._source, self._progress = source, progress
        self._positions = choose_runs(self.shape[0], capacity(self.shape[1]))
        self._taken: Floats | None = None

    def blocks(self) -> Iterator[Floats]:
        if self._taken is not None:
            yield from self._source.blocks()
            return
        taken, start = [np.empty((0, self.shape[1]))], 0
        for block in self._source.blocks():
            taken.append(block[within(self._positions, start, len(block))])
            yield block
            start += len(block)
            self._progress(start / max(self.shape[0], 1))
        self._taken = taken[1] if len(taken) == 2 else np.concatenate(taken)

    def sample(self) -> Sample:
        if self._taken is None:
            for _ in self.blocks():
                pass
        assert self._taken is not None
        n = self.shape[0]
        return Sample(self._taken, self._positions, n, float(n), self.epsilon)


@dataclass(frozen=True)
class Census:
    missing: int
    low: Floats  # each column's least value; NaN if it has none
    high: Floats

    @classmethod
    def of(cls, rows: Rows) -> "Census":
        missing, low = 0, np.full(rows.shape[1], np.nan)
        high = low
        for _, piece in pieces(rows):
            missing += int(np.count_nonzero(np.isnan(piece)))
            low, high = np.fmin(low, np.fmin.reduce(piece)), np.fmax(high, np.fmax.reduce(piece))
        return cls(missing, low, high)

    def covering(self, sample: Sample, names: Sequence[str]) -> Sample:
        """The sample with some value in every column: one that it missed gets its extremes."""
        unseen = np.isnan(sample.rows).all(axis=0)
        if not unseen.any() or not len(sample.rows):
            return sample
        if len(empty := np.flatnonzero(unseen & np.isnan(self.low))):
            raise Invalid(
                "empty_column",
                f"There is no value in column {listing(names[index] for index in empty.tolist())}. "
                "Send values for it, or leave it out of the fit.",
            )
        rows = sample.rows.copy()
        rows[0, unseen], rows[-1, unseen] = self.low[unseen], self.high[unseen]
        return replace(sample, rows=rows)


@dataclass(frozen=True)
class Mended:
    """The rows without those in `dropped`, and with their gaps filled."""

    source: Rows
    dropped: Integers  # ascending
    fill: Callable[[Floats], Floats]

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape[0] - len(self.dropped), self.source.shape[1]

    @property
    def epsilon(self) -> float:
        return self.source.epsilon

    def blocks(self) -> Iterator[Floats]:
        for start, piece in pieces(self.source):
            here = within(self.dropped, start, len(piece))
            yield self.fill(np.delete(piece, here, axis=0) if len(here) else piece)


def pieces(rows: Rows) -> Iterator[tuple[int, Floats]]:
    """The rows, 512 kB at a time, each piece with the position of its first row."""
    start = 0
    for piece in even_blocks(rows, max(_PIECE_CELLS // rows.shape[1], _LEAST_PIECE_ROWS)):
        yield start, piece
        start += len(piece)


def within(positions: Integers, start: int, height: int) -> Integers:
    """Those of the ascending positions that fall in a block, counted from its first row."""
    first, last = np.searchsorted(positions, [start, start + height])
    return positions[first:last] - start
