"""Learn what an Arrow stream unpacks to from its messages, which pyarrow does not tell."""

from struct import error as StructError
from struct import unpack_from

import numpy as np
import pyarrow as pa

from pcaserve.formats.body import Content, Limits

_SIZE_BYTES = 8  # a compressed buffer starts with its unpacked size

# Positions of fields in the tables of Arrow's Message.fbs.
_MESSAGE_HEADER = 2
_DICTIONARY_DATA = 1
_BATCH_BUFFERS = 2
_BATCH_COMPRESSION = 3


def check_sizes(content: Content, limits: Limits) -> None:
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
