"""A pipe's lines: each at once while they trickle, and in large batches while they pour."""

import os
import queue
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from pcaserve.errors import TooLarge

_READ_BYTES = 1 << 16
_BATCH_BYTES, _BATCH_SECONDS = 1 << 21, 0.05
_LONGEST_LINE_BYTES = 1 << 24
_BLANK = b" \t\r\n,;"  # spreadsheets save an empty row as separators


class Line(NamedTuple):
    number: int
    text: bytes


def joined(lines: Iterable[Line]) -> bytes:
    return b"".join(line.text + b"\n" for line in lines)


def as_they_come(pipe: BinaryIO) -> Iterator[list[Line]]:
    """Whole lines without their ends. Blank ones are counted and left out."""
    count, rest = 0, b""
    for chunk in _bursts(pipe):
        lines = (rest + chunk).splitlines(keepends=True)
        # A CR at the very end may be half of a CRLF.
        rest = lines.pop() if chunk and not chunk.endswith(b"\n") else b""
        if len(rest) > _LONGEST_LINE_BYTES:
            raise TooLarge("line_too_long", "A line is past 16 MiB. Give the format with --type.")
        numbered = enumerate(lines, count + 1)
        yield [Line(at, text.rstrip(b"\r\n")) for at, text in numbered if text.strip(_BLANK)]
        count += len(lines)


def _bursts(pipe: BinaryIO) -> Iterator[bytes]:
    """The last one is empty."""
    arrived: queue.Queue[bytes | OSError] = queue.Queue(_BATCH_BYTES // _READ_BYTES)
    threading.Thread(target=_pump, args=(pipe.fileno(), arrived), daemon=True).start()
    while True:
        pieces, size = [arrived.get()], 0
        deadline = time.monotonic() + _BATCH_SECONDS
        with suppress(queue.Empty):
            while isinstance(last := pieces[-1], bytes) and last and size < _BATCH_BYTES:
                size += len(last)
                pieces.append(arrived.get(timeout=max(deadline - time.monotonic(), 0)))
        if burst := b"".join(piece for piece in pieces if isinstance(piece, bytes)):
            yield burst
        if isinstance(pieces[-1], OSError):
            raise pieces[-1]
        if not pieces[-1]:
            yield b""
            return


def _pump(descriptor: int, arrived: "queue.Queue[bytes | OSError]") -> None:
    # A thread, as only some systems can wait for a pipe with a timeout.
    try:
        while chunk := os.read(descriptor, _READ_BYTES):
            arrived.put(chunk)
        arrived.put(b"")
    except OSError as error:
        arrived.put(error)
