"""Read a document that is a plain matrix of numbers, without a Python object for each.

Anything else gives None. It is left to `rows.Table`, as is every message.
"""

import re
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from simdjson import Parser

from pcaserve.errors import Invalid
from pcaserve.formats.readers.json.rows import column_names
from pcaserve.formats.source import Chunk, Source
from pcaserve.pca.arrays import Floats

Matrix: TypeAlias = tuple[Floats, tuple[str, ...] | None, str | None]  # values, names and state

_PIECE_BYTES = 3 << 19  # the parser sets aside 15 times as much, which the allocator then reuses
_BETWEEN_ROWS = re.compile(rb"\]\s*+(,)\s*+\[")
_GAP = -8_765_432_109_876_543  # stands for null, as JSON has no NaN
_GAP_TEXT = b"%d" % _GAP
_FLOAT64 = np.dtype(np.float64)


def plain_matrix(content: bytes) -> Matrix | None:
    first_row = content.find(b"[")
    if content.find(b"{", first_row, first_row + 32) > 0:
        return None  # records, which would be parsed in vain
    try:
        if len(content) <= _PIECE_BYTES:
            return _parse(content)
        blocks, names, states = zip(*map(_parse, _pieces(content)), strict=True)
        return np.concatenate(blocks), names[-1] or names[0], states[-1] or states[0]
    except (ValueError, TypeError, LookupError, AttributeError, RuntimeError, Invalid):
        return None


def matrix_source(values: Floats, names: tuple[str, ...] | None, state: str | None) -> Source:
    return Source("json", names, values.shape[1], iter([Chunk(values)]), typed=True, state=state)


def count_brackets(text: bytes) -> int:
    """`as_buffer` flattens any nesting, so it is trusted only where every [ is accounted for."""
    return len(text) - len(text.replace(b"[", b""))  # ten times as fast as bytes.count


def _pieces(content: bytes) -> Iterator[bytes]:
    """The document cut between rows into several. The first and last keep its other keys."""
    view, opening, start = memoryview(content), b"", 0
    while cut := _BETWEEN_ROWS.search(content, start + _PIECE_BYTES):
        yield b"".join((opening, view[start : cut.start(1)], b"]}"))
        opening, start = b'{"rows":[', cut.end(1)
    yield opening + view[start:]


def _parse(content: bytes) -> Matrix:
    document: Any = Parser().parse(content)  # a parser cannot be shared between threads
    rows = document["rows"]
    height = len(rows)
    (width,) = (len(rows[0]),) if height == 1 else set(map(len, rows))
    brackets, names, state = height + 1, None, None
    if len(document) > 1:
        if "columns" in document:
            names = column_names(document["columns"].as_list(), width)
            brackets += 1 + "".join(names).count("[")
        state = document["state"] if "state" in document else None  # noqa: SIM401 (faster)
        if len(document) != 1 + (names is not None) + isinstance(state, str):
            raise ValueError("there are other keys")
    if not width or count_brackets(content) != brackets:
        raise ValueError("the rows are empty or nested")
    try:
        numbers = rows.as_buffer(of_type="d")
    except TypeError:
        numbers = _with_gaps(content)
    return np.ndarray((height, width), _FLOAT64, numbers), names, state


def _with_gaps(content: bytes) -> Floats:
    """The numbers of a well-formed document's rows, with NaN for null."""
    rows = content.partition(b'"rows"')[2].partition(b'"')[0].strip(b":,} \t\r\n")
    # Single bytes are replaced many times faster than a word is.
    marked = rows.replace(b"n", _GAP_TEXT).replace(b"u", b" ").replace(b"l", b" ")
    array: Any = Parser().parse(marked)
    numbers = np.frombuffer(array.as_buffer(of_type="d"))
    gaps = np.flatnonzero(numbers == _GAP)
    if len(gaps) * (len(_GAP_TEXT) - 1) != len(marked) - len(rows):
        raise ValueError("the mark is also one of the values")
    numbers[gaps] = np.nan
    return numbers
