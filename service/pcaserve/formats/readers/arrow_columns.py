"""From Arrow's columns to a chunk, for CSV, Parquet and Arrow streams alike."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcaserve.errors import Malformed
from pcaserve.formats.cells import PADDING, number_pattern, restore_numbers
from pcaserve.formats.source import Chunk, Label, Source, Text, no_rows

_EPSILONS = {pa.float32(): np.finfo(np.float32).eps, pa.float16(): np.finfo(np.float16).eps}
_LONGEST_LIBRARY_MESSAGE = 120


def source_from_batches(
    format: str, schema: pa.Schema, batches: Iterable[tuple[pa.RecordBatch, float]]
) -> Source:
    """`batches` come with the share of the body that is read."""
    if not len(schema):
        raise no_rows()

    def chunks() -> Iterator[Chunk]:
        with arrow_errors(format):
            for batch, progress in batches:
                if batch.num_rows:
                    chunk = chunk_from_columns(batch.columns)
                    chunk.progress = progress
                    yield chunk

    names = tuple(name.strip() for name in schema.names)
    epsilons = {
        at: float(_EPSILONS[kind]) for at, kind in enumerate(schema.types) if kind in _EPSILONS
    }
    return Source(format, names, len(names), chunks(), epsilons=epsilons)


@contextmanager
def arrow_errors(format: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise  # the machine's fault, not the file's
        cause = " ".join(str(error).split())[:_LONGEST_LIBRARY_MESSAGE]
        raise Malformed(
            "malformed_body",
            f"The body cannot be read as {format.title()} ({cause}). Check the Content-Type, and "
            "send the whole file with --data-binary.",
        ) from error


def chunk_from_columns(columns: Sequence[pa.Array | pa.ChunkedArray], decimal: str = ".") -> Chunk:
    numbers, text = [], {}
    for at, column in enumerate(columns):
        if isinstance(column, pa.ChunkedArray):
            column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        if column.type != _FLOAT64:
            column, found = _split(column, decimal)
            if found.total:
                text[at] = found
        numbers.append(column)
    batch = pa.RecordBatch.from_arrays(numbers, names=[""] * len(numbers))
    values = batch.to_tensor(null_to_nan=True, row_major=True).to_numpy()
    return Chunk(values, text, lambda at: _written(columns[at]))


_FLOAT64 = pa.float64()


def _split(column: pa.Array, decimal: str) -> tuple[pa.Array, Text]:
    """A column's numbers as float64, with nulls elsewhere, and its text."""
    if pa.types.is_dictionary(column.type):
        # Each entry is parsed once, and a long text is not copied for every row that holds it.
        numbers = _split(column.dictionary, decimal)[0]
        is_text = pc.and_(numbers.is_null(), _strings(column.dictionary).is_valid())
        others = column.filter(is_text.take(column.indices))
        return numbers.take(column.indices), Text(len(others), _distinct(others))
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.string())  # the direct cast is not correctly rounded
    if _is_numeric(column.type):
        return column.cast(_FLOAT64, safe=False), Text(0, ())
    if not _is_string(column.type):
        others = column.drop_null()
        return pa.nulls(len(column), _FLOAT64), Text(len(others), _distinct(others))
    strings = _strings(column)
    is_number = pc.match_substring_regex(strings, number_pattern(decimal))
    numbers = pc.if_else(is_number, strings, pa.nulls(len(strings), strings.type))
    if decimal != ".":
        numbers = pc.replace_substring(numbers, decimal, ".")
    others = strings.filter(pc.invert(is_number))
    return numbers.cast(_FLOAT64), Text(len(others), _distinct(others))


def _distinct(cells: pa.Array) -> Iterator[tuple[str, int]]:
    # The first cell settles most columns of times or codes, so the rest is counted on demand.
    yield _strings(cells[:1])[0].as_py(), 1
    rest = cells[1:]
    counted = (rest if pa.types.is_dictionary(rest.type) else _strings(rest)).value_counts()
    words = _strings(counted.field("values")).to_pylist()
    yield from zip(words, counted.field("counts").to_pylist(), strict=True)


def _strings(column: pa.Array) -> pa.Array:
    """Any column as text without padding, with null for an empty cell."""
    if pa.types.is_dictionary(column.type):
        return _strings(column.dictionary).take(column.indices)
    kind = column.type
    if pa.types.is_duration(kind):
        return pa.array(
            [cell and str(cell) for cell in column.cast("duration[us]", safe=False).to_pylist()],
            pa.string(),
        )
    if not (_is_string(kind) or _is_numeric(kind) or pa.types.is_primitive(kind)):
        return pa.array([f"<{kind.id} {kind}>"] * len(column), pa.string())
    strings = pc.utf8_trim(column.cast(pa.large_string()), PADDING)
    filled = pc.binary_length(strings).cast(pa.bool_())
    return pc.if_else(filled, strings, pa.nulls(len(strings), strings.type))


def _written(column: pa.Array | pa.ChunkedArray) -> Sequence[Label]:
    if _is_numeric(column.type):
        cells: list[Label] = column.to_pylist()
        return cells
    if isinstance(column, pa.ChunkedArray):  # from CSV, where nothing has a type of its own
        return restore_numbers(_strings(column.combine_chunks()).to_pylist())
    cells = _strings(column).to_pylist()
    return cells


def _is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_null(kind))


def _is_string(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())
