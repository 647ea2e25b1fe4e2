"""What Parquet and Arrow streams share: record batches to a source, within the limits."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from pcaserve.errors import Malformed
from pcaserve.formats.body import Content, Limits
from pcaserve.formats.readers.arrow.columns import chunk_from_batch
from pcaserve.formats.source import CELL_BYTES, Chunk, Source, chunk_height, no_rows

Batches: TypeAlias = Iterable[tuple[pa.RecordBatch, float]]  # each with the share of the body read

_MIN_ROWS = 100  # each column of each batch costs some microseconds
_TEXT_BYTES = 8 << 20  # in one chunk
_FLOATS = (pa.float64().id, pa.float32().id)
_EPSILONS = {pa.float32().id: 2.0**-23, pa.float16().id: 2.0**-10}
_VIEW = pa.string_view()
_LONGEST_LIBRARY_MESSAGE = 120


class Table:
    """Looks at the schema once, so that a column of floats costs nothing in each batch."""

    def __init__(self, format: str, schema: pa.Schema, limits: Limits) -> None:
        self._format, self._limits = format, limits
        self.names = tuple(map(str.strip, schema.names))
        if not self.names:
            raise no_rows()
        kinds = [kind.id for kind in schema.types]
        self.odd = [at for at, kind in enumerate(kinds) if kind not in _FLOATS]
        self._epsilons = {at: _EPSILONS[kind] for at, kind in enumerate(kinds) if kind in _EPSILONS}

    def source(self, batches: Batches) -> Source:
        chunks = self.chunks(batches)
        return Source(self._format, self.names, len(self.names), chunks, epsilons=self._epsilons)

    def chunks(self, batches: Batches) -> Iterator[Chunk]:
        unpacked = 0
        with arrow_errors(self._format):
            for batch, progress in batches:
                unpacked += batch.num_rows * batch.num_columns * CELL_BYTES
                if self.odd:
                    columns = [_decoded(column) for column in batch.columns]
                    unpacked += sum(_text_bytes(columns[at]) for at in self.odd)
                    batch = pa.RecordBatch.from_arrays(columns, names=self.names)
                self._limits.check_unpacked(unpacked)
                if batch.num_rows:
                    chunk = chunk_from_batch(batch, self.odd)
                    chunk.progress = progress
                    yield chunk


def open_file(content: Content) -> pa.NativeFile:
    return pa.BufferReader(content) if isinstance(content, bytes) else pa.OSFile(str(content))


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
