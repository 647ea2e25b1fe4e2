"""From Arrow's columns to a chunk, for CSV, Parquet and Arrow streams alike.

No Python value is handed to Arrow here: converting one makes it import pandas, if installed.
"""

from collections.abc import Collection, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from pcaserve.formats.cells import PADDING, number_pattern
from pcaserve.formats.source import Chunk, Label, Text

_FLOAT64 = pa.float64()
_STRINGS = (pa.string(), pa.large_string(), pa.string_view())


def chunk_from_batch(batch: pa.RecordBatch, odd: Collection[int], decimal: str = ".") -> Chunk:
    """`odd` are the columns that are not floats. Only they cost any time in Python."""
    numbers, text = batch, {}
    if odd:
        columns = batch.columns
        for at in odd:
            columns[at], others = _split(columns[at], decimal)
            if len(others):
                text[at] = Text(len(others), _distinct(others))
        numbers = pa.RecordBatch.from_arrays(columns, names=[""] * len(columns))
    values = numbers.to_tensor(null_to_nan=True, row_major=True).to_numpy()
    return Chunk(values.astype(float, copy=False), text, lambda at: _written(batch.column(at)))


def _split(column: pa.Array, decimal: str) -> tuple[pa.Array, pa.Array]:
    """A column's numbers as float64 with nulls elsewhere, and its other cells."""
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.string())  # the direct cast is not correctly rounded
    if _is_numeric(column.type):
        return column.cast(_FLOAT64, safe=False), column[:0]
    if column.type not in _STRINGS:
        return pa.nulls(len(column), _FLOAT64), column.drop_null() if column.null_count else column
    strings = _strings(column)
    is_number = pc.match_substring_regex(strings, number_pattern(decimal))
    numbers = _where(is_number, strings)
    if decimal != ".":
        numbers = pc.replace_substring(numbers, decimal, ".")
    return numbers.cast(_FLOAT64), strings.filter(pc.invert(is_number))


def _distinct(cells: pa.Array) -> Iterator[tuple[str, int]]:
    # The first cell settles most columns of times or codes, so the rest is counted on demand.
    yield _strings(cells[:1]).to_pylist()[0], 1
    counted = _strings(cells[1:]).drop_null().value_counts()
    words, counts = counted.field("values").to_pylist(), counted.field("counts").to_pylist()
    yield from zip(words, counts, strict=True)


def _strings(column: pa.Array) -> pa.Array:
    """A column as text without padding, with null for an empty cell."""
    kind = column.type
    if pa.types.is_duration(kind) or not (kind in _STRINGS or pa.types.is_primitive(kind)):
        return pa.array([_describe(cell) for cell in column], pa.large_string())
    strings = pc.utf8_trim(column.cast(pa.large_string()), PADDING)
    return _where(pc.binary_length(strings).cast(pa.bool_()), strings)


def _describe(cell: pa.Scalar) -> str | None:
    """A cell of a type that Arrow does not print, as text that is never taken for a status."""
    if not cell.is_valid:
        return None
    if pa.types.is_duration(cell.type):
        return f"P{cell.value}{cell.type.unit}"
    if isinstance(cell, pa.ExtensionScalar):
        return str(cell.as_py())
    return f"<1 {cell.type}>"


def _where(mask: pa.Array, cells: pa.Array) -> pa.Array:
    return pc.if_else(mask, cells, pa.nulls(len(cells), cells.type))


def _written(column: pa.Array) -> Sequence[Label]:
    cells: list[Label] = (column if _is_numeric(column.type) else _strings(column)).to_pylist()
    return cells


def _is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_null(kind))
