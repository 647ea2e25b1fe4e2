"""Cutting rows into pieces that stay in the processor's cache."""

from collections.abc import Iterator

import numpy as np

from pcaserve.pca.arrays import Floats
from pcaserve.pca.rows import Rows

# 256 kB: a piece and the few temporaries made from it fit in a core's level 2 cache together.
_CACHE_CELLS = 32_768
# With fewer rows, a matrix product spends its time reading the other operand.
_LEAST_HEIGHT = 64


def cache_height(width: int) -> int:
    return max(_CACHE_CELLS // width, _LEAST_HEIGHT)


def slices(n: int, height: int) -> Iterator[slice]:
    return (slice(start, start + height) for start in range(0, n, height))


def even_blocks(rows: Rows, height: int) -> Iterator[Floats]:
    """The rows in blocks of one height (the last may be lower), however the source cuts them.

    Results then do not depend on the source's blocks, not even in the last bit.
    """
    joined, filled = np.empty(0), 0
    for block in rows.blocks():
        while len(block):
            piece, block = block[: height - filled], block[height - filled :]
            if len(piece) == height:
                yield piece
                continue
            if not filled:
                joined = np.empty((height, piece.shape[1]))
            joined[filled : filled + len(piece)] = piece
            filled = (filled + len(piece)) % height
            if not filled:
                yield joined
    if filled:
        yield joined[:filled]
