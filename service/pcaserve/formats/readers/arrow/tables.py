"""What Parquet and Arrow streams share: record batches to a source, within the limits."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc

from pcaserve.errors import Malformed
from pcaserve.formats.body import Limits
from pcaserve.formats.readers.arrow.columns import chunk_from_columns
from pcaserve.formats.source import Chunk, Source, chunk_height, no_rows

CELL_BYTES = 8
_MIN_ROWS = 100  # each column of each batch costs some microseconds
_TEXT_BYTES = 8 << 20  # in one chunk
_EPSILONS = {pa.float32().id: 2.0**-23, pa.float16().id: 2.0**-10}
_VIEW = pa.string_view()
_LONGEST_LIBRARY_MESSAGE = 120


def source_from_batches(
    format: str, schema: pa.Schema, batches: Iterable[tuple[pa.RecordBatch, float]], limits: Limits
) -> Source:
    """`batches` come with the share of the body that is read."""
    if not len(schema):
        raise no_rows()

    def chunks() -> Iterator[Chunk]:
        unpacked = 0
        with arrow_errors(format):
            for batch, progress in batches:
                columns = [_decoded(column) for column in batch.columns]
                least = batch.num_rows * CELL_BYTES
                unpacked += sum(max(least, _text_bytes(column)) for column in columns)
                limits.check_unpacked(unpacked)
                if batch.num_rows:
                    chunk = chunk_from_columns(columns)
                    chunk.progress = progress
                    yield chunk

    names = tuple(name.strip() for name in schema.names)
    kinds = enumerate(schema.types)
    epsilons = {at: _EPSILONS[kind.id] for at, kind in kinds if kind.id in _EPSILONS}
    return Source(format, names, len(names), chunks(), epsilons=epsilons)


def rows_at_once(width: int, text_bytes_a_row: int) -> int:
    height = max(chunk_height(width), _MIN_ROWS)
    return max(1, min(height, _TEXT_BYTES // max(text_bytes_a_row, 1)))


def longest_entry(column: pa.Array) -> int:
    """The bytes of the longest text in a dictionary, which any number of rows may repeat."""
    if not pa.types.is_dictionary(column.type) or not _is_bytes(column.type.value_type):
        return 0
    return pc.max(pc.binary_length(column.dictionary.cast(pa.large_binary()))).as_py() or 0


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


def _decoded(column: pa.Array) -> pa.Array:
    if isinstance(column, pa.ExtensionArray) and column.type.extension_name != "arrow.uuid":
        return column.storage
    if not isinstance(column, pa.DictionaryArray):
        return column
    entries = column.dictionary
    if entries.type == _VIEW:  # which `take` does not handle
        entries = entries.cast(pa.large_string())
    return entries.take(column.indices)


def _text_bytes(column: pa.Array) -> int:
    return int(column.nbytes) if _is_bytes(column.type) and column.type != _VIEW else 0


def _is_bytes(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary(), _VIEW)
