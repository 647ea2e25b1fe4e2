"""From a chunk's cells to numbers and gaps, the same for a fit and for scoring."""

from collections import Counter
from collections.abc import Sequence
from math import isfinite
from typing import NamedTuple

import numpy as np

from pcaserve.errors import Invalid, quote
from pcaserve.formats.cells import Kind, kind_of, parse_cell
from pcaserve.formats.names import fold
from pcaserve.formats.source import Chunk, Source
from pcaserve.pca.arrays import Floats

ABSENT = "\0absent"  # the cell of a key that one record lacks


class Picker:
    """Takes chosen columns out of a block, copying no more than it must."""

    def __init__(self, columns: Sequence[int], width: int) -> None:
        self.columns = tuple(columns)
        self.chosen = frozenset(columns)
        self._indices = np.array(columns, dtype=np.intp)
        in_a_run = bool(len(columns)) and bool((np.diff(self._indices) == 1).all())
        self._run = slice(columns[0], columns[-1] + 1) if in_a_run else None
        self._everything = in_a_run and len(columns) == width

    def __call__(self, values: Floats) -> Floats:
        if self._everything:
            return values
        if self._run:
            return np.ascontiguousarray(values[:, self._run])
        return values.take(self._indices, axis=1)


class Markers:
    """The `missing_values` option: further numbers and texts that mean a gap."""

    def __init__(self, missing_values: Sequence[str]) -> None:
        self.texts = frozenset(map(fold, missing_values))
        numbers = np.array([n for n in map(parse_cell, missing_values) if isinstance(n, float)])
        with np.errstate(over="ignore"):
            rounded = numbers.astype(np.float32)  # as a float32 upload holds -999.9
        self._numbers = list({*numbers.tolist(), *rounded[np.isfinite(rounded)].tolist()})

    def blank_out(self, values: Floats) -> Floats:
        if not self._numbers:
            return values
        marked = np.isin(values, self._numbers)
        return np.where(marked, np.nan, values) if marked.any() else values


class Sifted(NamedTuple):
    statuses: dict[str, int]  # text that stands for a gap, with counts
    stray: str | None  # the first text that does not; `statuses` ends there


def sift(chunk: Chunk, column: int, source: Source, markers: Markers) -> Sifted:
    """Sort the text of a column as if the column were numeric."""
    statuses: Counter[str] = Counter()
    for cell, count in chunk.text[column].distinct:
        is_status = not source.typed and kind_of(cell) is Kind.WORD
        if not is_status and not (markers.texts and fold(cell) in markers.texts):
            return Sifted(statuses, cell)
        statuses[cell] += count
    return Sifted(statuses, None)


def all_finite(values: Floats) -> bool:
    """A quick test that may also fail for huge finite values: one pass, and no temporary."""
    return isfinite(np.vdot(values, values))


def not_a_number(cell: str, chunk: Chunk, column: int, source: Source, rows_before: int) -> Invalid:
    row = rows_before + chunk.cells(column).index(cell) + 1
    place = f"Row {row}, {source.column_label(column)}"
    if cell == ABSENT:
        return Invalid(
            "missing_column", f"{place}: the key is absent. Send it in every row, null for a gap."
        )
    if source.typed:
        remedy = "Send numbers without quotes, and null for a gap."
    elif kind_of(cell) is Kind.DRESSED:
        remedy = (
            "Write plain numbers with one kind of decimal mark: no thousands separators or units."
        )
    else:
        remedy = "Correct it, or leave the cell empty for a gap."
    return Invalid("not_a_number", f"{place}: {quote(cell)} is not a number. {remedy}")


def not_finite(row: int, column: int, source: Source) -> Invalid:
    """`row` and `column` count from 0."""
    return Invalid(
        "not_finite",
        f"Row {row + 1}, {source.column_label(column)}: the value is infinite or too large for "
        "float64. Correct it, or send it as a gap.",
    )
