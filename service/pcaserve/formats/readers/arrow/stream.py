"""Arrow's IPC stream, read one record batch at a time."""

from collections.abc import Iterator
from struct import error as StructError
from struct import unpack_from

import numpy as np
import pyarrow as pa

from pcaserve.errors import UnsupportedFormat
from pcaserve.formats.body import Content, Limits, first_bytes, size_of
from pcaserve.formats.readers.arrow.tables import (
    CELL_BYTES,
    arrow_errors,
    longest_entry,
    rows_at_once,
    source_from_batches,
)
from pcaserve.formats.source import Source, Upload

_FILE_MAGIC = b"ARROW1"
_SIZE_BYTES = 8  # a compressed buffer starts with its unpacked size

# Positions of fields in the tables of Arrow's Message.fbs.
_MESSAGE_HEADER = 2
_DICTIONARY_DATA = 1
_BATCH_BUFFERS = 2
_BATCH_COMPRESSION = 3


def read(upload: Upload) -> Source:
    content, size = upload.content, size_of(upload.content)
    if first_bytes(content, len(_FILE_MAGIC)) == _FILE_MAGIC:
        raise UnsupportedFormat(
            "unsupported_format",
            "The body is an Arrow file (Feather). Send an Arrow stream or Parquet.",
        )
    with arrow_errors("arrow"):
        _check_sizes(content, upload.limits)
        file = pa.BufferReader(content) if isinstance(content, bytes) else pa.OSFile(str(content))
        reader = pa.ipc.open_stream(file, options=pa.ipc.IpcReadOptions(use_threads=False))

    def batches() -> Iterator[tuple[pa.RecordBatch, float]]:
        with file:
            for batch in reader:
                upload.limits.check_unpacked(batch.num_rows * batch.num_columns * CELL_BYTES)
                batch.validate(full=True)  # the reader trusts the offsets that it is sent
                height = rows_at_once(batch.num_columns, sum(map(longest_entry, batch.columns)))
                for start in range(0, batch.num_rows, height):
                    yield batch.slice(start, height), file.tell() / size

    with arrow_errors("arrow"):
        return source_from_batches("arrow", reader.schema, batches(), upload.limits)


def _check_sizes(content: Content, limits: Limits) -> None:
    """Arrow unpacks a whole batch, however large, so its size must be known before that."""
    position, total = 0, 0
    while True:
        # A mapping of its own for each message, so that touched pages do not add up.
        mapped = pa.BufferReader if isinstance(content, bytes) else pa.memory_map
        with mapped(content if isinstance(content, bytes) else str(content)) as file:
            file.seek(position)
            try:
                size = _unpacked_size(pa.ipc.read_message(file))
            except EOFError:
                return
            except (StructError, ValueError) as error:
                raise pa.ArrowInvalid("a message is damaged or cut short") from error
            position = file.tell()
        total += size
        limits.check_unpacked(total)
        limits.check_document(size, "An Arrow record batch")


def _unpacked_size(message: pa.Message) -> int:
    if message.type == "schema":
        return 0
    metadata, body = message.metadata.to_pybytes(), message.body
    batch = _child(metadata, unpack_from("<I", metadata)[0], _MESSAGE_HEADER)
    if message.type == "dictionary":
        batch = _child(metadata, batch, _DICTIONARY_DATA)
    if not _child(metadata, batch, _BATCH_COMPRESSION):
        return int(body.size)
    vector = _child(metadata, batch, _BATCH_BUFFERS)
    (count,) = unpack_from("<I", metadata, vector)
    buffers = np.frombuffer(metadata, "<i8", 2 * count, vector + 4).reshape(count, 2).tolist()
    return sum(
        max(length, unpack_from("<q", body, offset)[0])
        for offset, length in buffers
        if length >= _SIZE_BYTES
    )


def _child(data: bytes, table: int, field: int) -> int:
    """Where a field of a FlatBuffers table points, or 0 if it is absent."""
    vtable = table - unpack_from("<i", data, table)[0]
    slot = 4 + 2 * field
    present = slot < unpack_from("<H", data, vtable)[0]
    offset = unpack_from("<H", data, vtable + slot)[0] if present else 0
    return int(offset and table + offset + unpack_from("<I", data, table + offset)[0])
