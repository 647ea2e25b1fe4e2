"""Reading rows, block by block, into their summary."""

from functools import reduce
from itertools import chain, islice
from math import isqrt
from operator import iadd

import numpy as np

from pcaserve.errors import Invalid
from pcaserve.pca.arrays import Flags, Floats
from pcaserve.pca.blocks import cache_height, even_blocks, slices
from pcaserve.pca.parallel import in_parallel, in_pieces
from pcaserve.pca.rows import Rows
from pcaserve.pca.summary import Summary, check_size, in_range, merge, tallest_factor

# Squares taken around a point this many deviations from the mean lose 1.5 digits.
_FARTHEST_ORIGIN = 6
_ORIGIN_SAMPLE = 15
# With lower blocks of many columns, adding up their products takes a large part of the time.
_PRODUCT_HEIGHT = 2048
# In rows up to this wide, NumPy subtracts equal shapes faster than it broadcasts.
_TILED_COLUMNS = 128


class HasGaps(Invalid):
    """The rows hold NaN. Raised at the first block with one, so looking for gaps costs nothing."""


def summarize(rows: Rows, precise: bool = False) -> Summary:
    """Summarize complete rows; raises HasGaps if they are not. `precise` asks for a factor."""
    n, d = rows.shape
    check_size(n, d)
    if not n:
        raise Invalid("too_few_rows", "There are no rows. Send at least 2.")
    with np.errstate(over="ignore", invalid="ignore"):
        if n <= tallest_factor(d):
            return _as_factor(rows, n)
        if precise:
            return _as_factor(rows, max(4 * cache_height(d), tallest_factor(d)))
        summary = _as_scatter(rows)
        if (abs(summary.offset) > _FARTHEST_ORIGIN * summary.deviation).any():
            return _as_scatter(rows, summary.mean)  # the first rows were not typical
        return summary


def _as_factor(rows: Rows, height: int) -> Summary:
    moved = np.zeros(rows.shape[1], dtype=bool)

    def centre(block: Floats) -> Summary:
        origin, centred, ones = _typical_row(block), np.empty(block.shape), np.ones(len(block))

        def shift(where: slice) -> Floats:
            return ones[where] @ np.subtract(block[where], origin, out=centred[where])

        offset = reduce(iadd, in_pieces(shift, block)) / len(block)
        _refuse_gaps(block, offset)
        list(
            in_pieces(lambda where: np.subtract(centred[where], offset, out=centred[where]), block)
        )
        part = Summary(len(block), float(len(block)), origin, offset, centred, True, rows.epsilon)
        _note_moves(moved, part.squares, centred)
        return part

    # Each merge adds rounding. Merging in runs, then the runs, keeps every chain of them short.
    parts, run = map(centre, even_blocks(rows, height)), isqrt(rows.shape[0] // height)
    runs = (reduce(merge, islice(parts, run), first) for first in parts)
    return in_range(reduce(merge, runs), moved)


def _as_scatter(rows: Rows, origin: Floats | None = None) -> Summary:
    """One pass of sums and products around a point near the mean, which costs no digits."""
    n, d = rows.shape
    height = min(n, max(cache_height(d), min(4 * d, _PRODUCT_HEIGHT)))
    blocks, ones, moved = even_blocks(rows, height), np.ones(height), np.zeros(d, dtype=bool)
    first = next(blocks)
    origin = _typical_row(first) if origin is None else origin
    origins = np.tile(origin, (height if d <= _TILED_COLUMNS else 1, 1))

    def multiply(block: Floats) -> tuple[Floats, Floats]:
        shifted = block - origins[: len(block)]
        sums = ones[: len(block)] @ shifted
        _refuse_gaps(block, sums)
        products = shifted.T @ shifted
        _note_moves(moved, products.diagonal(), shifted)
        return sums, products

    parts = in_parallel(multiply, chain([first], blocks), (height + 2 * d) * d)
    sums, scatter = next(parts)
    for more_sums, products in parts:
        sums += more_sums
        scatter += products
        del products  # or a third d × d matrix is made while this one is still held
    step = sums / n**0.5
    for part in slices(d, cache_height(d)):
        scatter[part] -= np.outer(step[part], step)
    return in_range(Summary(n, float(n), origin, sums / n, scatter, False, rows.epsilon), moved)


def _typical_row(block: Floats) -> Floats:
    """A median that is one of each column's values, so that a constant column shifts to 0."""
    sample = block[:: len(block) // _ORIGIN_SAMPLE + 1]
    return np.array(np.sort(sample, axis=0)[len(sample) // 2])


def _refuse_gaps(block: Floats, sums: Floats) -> None:
    if np.isnan(sums).any() and np.isnan(block).any():
        raise HasGaps("missing_values", "The rows have missing values. Fill or remove them.")


def _note_moves(moved: Flags, squares: Floats, shifted: Floats) -> None:
    """Mark columns that vary although their squares vanish, lest they pass for constant."""
    if not squares.all():
        vanished = np.flatnonzero(squares == 0)
        moved[vanished[shifted[:, vanished].any(axis=0)]] = True
