"""Parse blocks of CSV that hold nothing but numbers, perhaps after a column of times.

With commas for its line ends such a block is a JSON array, which simdjson reads about twice as
fast as a CSV parser does, and in row order. Any block that is not so plain gives None.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from simdjson import Parser

from pcaserve.formats.cells import PADDING, Kind, kind_of, parse_cell
from pcaserve.formats.readers.lines import decode
from pcaserve.formats.source import Chunk, Label, Text
from pcaserve.pca.arrays import Floats

_PIECE_BYTES = 1 << 17  # with the parser's tables, it stays in the cache
# Ends each row, to show that all are equally long. An array for each would cost a Python object.
_MARK = -8_765_432_109_876_543
_LINE_END = b",%d," % _MARK
_LONGEST_TIME = 64
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")


def parse_plain(block: bytes, width: int, separator: str, decimal: str) -> Chunk | None:
    if b"[" in block or b"]" in block or separator == decimal:
        return None
    time = _leading_time(block, separator)
    to_json = _translation(separator, decimal)
    pieces = []
    for piece in _pieces(block):
        text = _without_times(piece, time + separator.encode()) if time else piece
        numbers = _parse(text.translate(to_json) if to_json else text, width) if text else None
        if numbers is None:
            return None
        pieces.append(numbers)
    if not pieces:
        return None
    values = np.concatenate(pieces)

    def written(column: int) -> Sequence[Label]:
        lines = block.decode().rstrip("\r\n").split("\n")
        cells = (line.split(separator, column + 1)[column] for line in lines)
        return [cell.strip(PADDING) for cell in cells]

    def times() -> Iterator[tuple[str, int]]:
        yield time.decode().strip(PADDING), 1  # which is as far as most callers look
        yield from ((str(cell), 1) for cell in written(0)[1:])

    if not time:
        return Chunk(values, {}, written)
    values[:, 0] = np.nan
    return Chunk(values, {0: Text(len(values), times())}, written)


def _pieces(block: bytes) -> Iterator[bytes]:
    start, stop = 0, len(block)
    while stop and block[stop - 1] in b"\r\n":
        stop -= 1
    while start < stop:
        end = block.find(b"\n", start + _PIECE_BYTES, stop)
        end = stop if end < 0 else end
        yield block[start:end]
        start = end + 1


def _translation(separator: str, decimal: str) -> bytes | None:
    if separator == ",":
        return None
    other = "," if decimal == "." else "."
    return bytes.maketrans((separator + decimal + other).encode(), b",.?")


def _parse(lines: bytes | bytearray, width: int) -> Floats | None:
    marked = lines.replace(b"\n", _LINE_END)
    height = (len(marked) - len(lines)) // (len(_LINE_END) - 1) + 1
    try:
        document: Any = Parser().parse(b"".join((b"[", marked, _LINE_END[:-1], b"]")))
        numbers = np.frombuffer(document.as_buffer(of_type="d")).reshape(height, width + 1)
    except (ValueError, TypeError, RuntimeError):
        return None
    return numbers[:, :-1] if (numbers[:, -1] == _MARK).all() else None


def _leading_time(block: bytes, separator: str) -> bytes:
    """The block's first cell if it is a time, or else no bytes."""
    cell = block[: max(block.find(separator.encode(), 0, _LONGEST_TIME), 0)]
    text = parse_cell(decode(cell))
    is_time = isinstance(text, str) and kind_of(text) is Kind.TIME
    return cell if is_time and b"\n" not in cell and b"\r" not in cell else b""


def _without_times(piece: bytes, example: bytes) -> bytearray | None:
    """The lines with 0 for their time, if each starts as `example` does but for its digits."""
    text = bytearray(piece)
    codes = np.frombuffer(text, np.uint8)
    starts = np.append(0, np.flatnonzero(codes == ord("\n")) + 1)
    if starts[-1] + len(example) > len(text):
        return None
    leads = np.lib.stride_tricks.sliding_window_view(codes, len(example), writeable=True)
    shape = example.translate(_DIGITS_AS_ZEROS)
    if leads[starts].tobytes().translate(_DIGITS_AS_ZEROS) != shape * len(starts):
        return None
    # To JSON a carriage return is white space, and unlike a space or a tab it is no separator.
    leads[starts] = np.frombuffer((b"0" + example[-1:]).rjust(len(example), b"\r"), np.uint8)
    return text
