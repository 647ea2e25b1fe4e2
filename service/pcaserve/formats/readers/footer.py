"""Refuse totals or a note at the foot of a sheet: as data, either would be a huge outlier."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from pcaserve.errors import Invalid, quote
from pcaserve.formats.cells import Kind, kind_of
from pcaserve.formats.readers.header import is_name
from pcaserve.formats.source import Chunk
from pcaserve.pca.arrays import Floats

_TITLE = re.compile(
    r"((grand|sub) ?)?(totals?|sum|summe|gesamt|totaal|somme|average|avg|mean|median|count"
    r"|m(in|ax)(imum)?|st(an)?d(ard)?[. ]*(dev(iation)?)?)( ?\(.*\))?:?",
    re.I,
)
_FOOT_ROWS = 5  # totals, averages and the like
_ROWS_TO_TRUST_A_SUM = 6  # among fewer, a row can be the sum of the others by chance
_SUM_TOLERANCE = 1e-4  # totals are rounded


def without_footer(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Pass the chunks on, and raise at their end if the last rows are not readings."""
    last, n_rows, sums = None, 0, np.zeros(1)
    for last in chunks:
        n_rows += len(last.values)
        if n_rows >= _ROWS_TO_TRUST_A_SUM or last.progress < 1:
            with np.errstate(all="ignore"):
                sums = sums + np.ones(len(last.values)) @ last.values
        yield last
    if last is None or n_rows < 3:
        return
    for column in sorted(last.text)[:1]:
        cells = last.cells(column)
        among_times = isinstance(cells[0], str) and kind_of(cells[0]) is Kind.TIME
        for back, cell in enumerate(reversed(cells[-_FOOT_ROWS:])):
            if isinstance(cell, str) and cells.count(cell) == 1:
                is_note = is_name(cell) and (among_times or _is_alone(last, column, back))
                if is_note or _TITLE.fullmatch(cell):
                    raise _totals_row(n_rows - back, f"is headed {quote(cell)}")
    if n_rows >= _ROWS_TO_TRUST_A_SUM and _is_sum(last.values[-1], sums):
        raise _totals_row(n_rows, "is the sum of the rows above")


def _is_alone(chunk: Chunk, column: int, back: int) -> bool:
    """Whether this cell, so many rows from the end, opens a row that holds nothing else."""
    row = chunk.values[-1 - back]
    others = (chunk.cells(at)[-1 - back] for at in chunk.text if at != column)
    return column == 0 and len(row) > 2 and bool(np.isnan(row).all()) and not any(others)


def _is_sum(row: Floats, sums: Floats) -> bool:
    telling = np.isfinite(sums) & (sums != 0)
    row, halves = row[telling], sums[telling] / 2
    return len(row) > 1 and bool(
        (np.abs(row / 2 - halves / 2) <= _SUM_TOLERANCE * np.abs(row)).all()
    )


def _totals_row(row: int, evidence: str) -> Invalid:
    return Invalid("totals_row", f"Row {row} {evidence}, so it holds totals or a note. Remove it.")
