"""Read a document that is a plain matrix of numbers, without a Python object for each."""

from typing import Any

import numpy as np
from simdjson import Parser

from pcaserve.errors import Invalid
from pcaserve.formats.readers.json.rows import column_names
from pcaserve.formats.source import Chunk, Source
from pcaserve.pca.arrays import Floats

_SHORT_BYTES = 1 << 13  # from here on NumPy counts faster than bytes.count
_PIECE_BYTES = 1 << 16  # a larger temporary would cost page faults
_FLOAT64 = np.dtype(np.float64)


def plain_matrix(content: bytes) -> tuple[Floats, tuple[str, ...] | None, str | None] | None:
    """Values, names and state of a faultless document whose rows are arrays of numbers, or None.

    This makes no Python object for a cell. All else, and every message, is left to `Table`.
    """
    if content.find(b"{", content.find(b"[")) > 0:
        return None  # records, most likely, which would be parsed in vain
    try:
        document: Any = Parser().parse(content)  # a parser cannot be shared between threads
        rows = document["rows"]
        buffer = rows.as_buffer(of_type="d")  # refuses all but numbers, but flattens any nesting
        height = len(rows)
        (width,) = (len(rows[0]),) if height == 1 else set(map(len, rows))
        brackets, names, state = height + 1, None, None
        if len(document) > 1:
            if "columns" in document:
                names = column_names(document["columns"].as_list(), width)
                brackets += 1 + "".join(names).count("[")
            state = document["state"] if "state" in document else None  # noqa: SIM401 (faster)
            if len(document) != 1 + (names is not None) + isinstance(state, str):
                return None
        if not width or _count_brackets(content) != brackets:
            return None
        return np.ndarray((height, width), _FLOAT64, buffer), names, state
    except (ValueError, TypeError, LookupError, AttributeError, RuntimeError, Invalid):
        return None


def matrix_source(values: Floats, names: tuple[str, ...] | None, state: str | None) -> Source:
    return Source("json", names, values.shape[1], iter([Chunk(values)]), typed=True, state=state)


def _count_brackets(content: bytes) -> int:
    if len(content) < _SHORT_BYTES:
        return content.count(b"[")
    codes = np.frombuffer(content, np.uint8)
    pieces = (codes[at : at + _PIECE_BYTES] for at in range(0, len(codes), _PIECE_BYTES))
    return sum(int(np.count_nonzero(piece == ord("["))) for piece in pieces)
