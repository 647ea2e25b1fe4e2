"""JSON: {"rows": [[…]], "columns": […]} or {"rows": [{"name": value}]}."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import fields
from itertools import chain
from typing import Any

import numpy as np
import orjson
from simdjson import Parser

from pcaserve.errors import Invalid, Malformed, ServiceError, quote, suggestion
from pcaserve.formats.body import first_bytes, read_content, size_of
from pcaserve.formats.cells import chunk_from_cells
from pcaserve.formats.columns import Selection, refuse_duplicates
from pcaserve.formats.names import fold
from pcaserve.formats.source import Chunk, Source, Upload, chunk_height, no_rows, ragged
from pcaserve.formats.values import ABSENT
from pcaserve.pca.arrays import Floats
from pcaserve.pca.recipe import Recipe
from pcaserve.pca.results import Question

_KEYS = ("rows", "columns", "state")
_OPTIONS = {field.name for kind in (Recipe, Question, Selection) for field in fields(kind)}
_OPTIONS |= {"description", "tag", "dry_run", "forget", "kernel", "gamma", "method"}
_FORMS = 'Send {"rows": [[1.5, 2.5]]} or {"rows": [{"name": 1.5}]}.'
_NOT_FINITE = re.compile(r"-?(NaN|Infinity)")
_DEEP_START = re.compile(rb'(?:\s*+(?:\[|\{\s*+"[^"]*+"\s*+:)){16}')
_FIRST_ROW = re.compile(rb'\s*+\{\s*+"rows"\s*+:\s*+\[\s*+\[([^]["]*+)')
_NUMBER_BYTES = 32
_SHORT_BYTES = 1 << 13  # from here on NumPy counts faster than bytes.count
_PIECE_BYTES = 1 << 16  # a larger temporary would cost page faults
_FLOAT64 = np.dtype(np.float64)


def read(upload: Upload) -> Source:
    upload.limits.check_document(size_of(upload.content), "A JSON body")
    _refuse_early(upload)
    content = read_content(upload.content)
    if plain := plain_matrix(content):
        return matrix_source(*plain)
    rows, names, state = _open_document(load(content))
    table = Table(rows, names, upload)
    height = chunk_height(table.width)
    chunks = (
        table.chunk(rows[start : start + height], start, min(1, (start + height) / len(rows)))
        for start in range(0, len(rows), height)
    )
    return table.source("json", chunks, state)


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
                names = _names(document["columns"].as_list(), width)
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


def _refuse_early(upload: Upload) -> None:
    """What the start of a large document shows is refused before memory is spent on the rest."""
    if size_of(upload.content) > _PIECE_BYTES:
        start = first_bytes(upload.content, upload.limits.max_columns * _NUMBER_BYTES)
        if _DEEP_START.match(start):
            raise _bad_shape("The document is nested too deeply.")
        if first_row := _FIRST_ROW.match(start):
            upload.limits.check_columns(first_row[1].count(b",") + 1)


def _count_brackets(content: bytes) -> int:
    if len(content) < _SHORT_BYTES:
        return content.count(b"[")
    codes = np.frombuffer(content, np.uint8)
    pieces = (codes[at : at + _PIECE_BYTES] for at in range(0, len(codes), _PIECE_BYTES))
    return sum(int(np.count_nonzero(piece == ord("["))) for piece in pieces)


def load(content: bytes, lines_before: int = 0) -> Any:
    try:
        return orjson.loads(content.removeprefix(BOM_UTF8))
    except orjson.JSONDecodeError as error:
        raise _explain(error, lines_before) from error


class Table:
    """Parsed rows, as arrays or as records. The first rows settle the columns."""

    def __init__(self, rows: list[Any], names: tuple[str, ...] | None, upload: Upload) -> None:
        self._kind = type(rows[0])
        self._check_kinds(rows, 0)
        self._limits = upload.limits
        self._ignores_new_keys = bool(upload.expected)
        self._keys: list[str] = []
        if self._kind is dict:
            if names is not None:
                raise _bad_shape('Rows that are objects name their columns, so drop "columns".')
            upload.limits.check_columns(len(rows[0]))
            self._keys = list(rows[0])
            if max(map(len, rows)) > len(self._keys):
                known = set(map(fold, self._keys))
                every = dict.fromkeys(chain.from_iterable(rows))
                self._keys += {fold(key): key for key in every if fold(key) not in known}.values()
            names = tuple(map(str.strip, self._keys))
        self._names = names
        self.width = len(rows[0] if names is None else names)
        upload.limits.check_columns(self.width)
        if not self.width:
            raise _bad_shape("Row 1 is empty.")

    def source(self, format: str, chunks: Iterator[Chunk], state: str | None = None) -> Source:
        ordered = self._kind is list
        return Source(
            format, self._names, self.width, chunks, typed=True, ordered=ordered, state=state
        )

    def chunk(self, rows: list[Any], rows_before: int, progress: float) -> Chunk:
        self._check_kinds(rows, rows_before)
        # Records that share few keys make a table far larger than their text.
        self._limits.check_unpacked((rows_before + len(rows)) * self.width)
        cells: list[Any] = []
        for at, row in enumerate(rows, rows_before):
            if self._kind is dict:
                cells += row.values() if list(row) == self._keys else self._by_key(row, at)
            elif len(row) == self.width:
                cells += row
            else:
                raise ragged(at, len(row), self.width)
        return chunk_from_cells(cells, self.width, _as_text, progress)

    def _by_key(self, record: dict[str, Any], at: int) -> list[Any]:
        if len(record) == self.width and all(key in record for key in self._keys):
            return [record[key] for key in self._keys]
        folded = {fold(key): value for key, value in record.items()}
        if len(folded) < len(record):
            refuse_duplicates(list(record), range(len(record)))
        cells = [folded.pop(fold(key), ABSENT) for key in self._keys]
        late = [key for key, value in folded.items() if type(value) in (int, float)]
        if late and not self._ignores_new_keys:
            raise Invalid(
                "missing_column",
                f"Row {at + 1} has the key {quote(late[0])}, which the first rows lack. "
                "Send it in every row, null for a gap, or choose the others with `columns`.",
            )
        return cells

    def _check_kinds(self, rows: Sequence[Any], rows_before: int) -> None:
        for at, row in enumerate(rows, rows_before + 1):
            if type(row) not in (list, dict):
                raise _bad_shape(f"Row {at} is a single value, not an array or an object.")
            if type(row) is not self._kind:
                raise _bad_shape(f"Row {at} differs from row 1: arrays and objects are mixed.")


def _open_document(document: Any) -> tuple[list[Any], tuple[str, ...] | None, str | None]:
    if not isinstance(document, dict):
        raise _bad_shape("The body is not a JSON object.")
    for key in document:
        if key in _OPTIONS and key not in _KEYS:
            raise Invalid("unknown_option", f"The option {quote(key)} goes in the query string.")
        if key not in _KEYS:
            raise Invalid("unknown_option", f"Unknown key {quote(key)}. {suggestion(key, _KEYS)}")
    rows, columns, state = map(document.get, _KEYS)
    if not isinstance(rows, list):
        raise _bad_shape('The body has no array "rows".')
    if not rows:
        raise no_rows()
    if state is not None and not isinstance(state, str):
        raise Invalid("invalid_state", '"state" must be the string that the last reply gave.')
    width = len(rows[0]) if isinstance(rows[0], list) else None
    return rows, None if columns is None else _names(columns, width), state


def _names(columns: Any, width: int | None) -> tuple[str, ...]:
    # pandas numbers the columns of a frame that has no names, and spectra go by wavelength.
    if not isinstance(columns, list) or not set(map(type, columns)) <= {str, int, float}:
        raise Invalid("bad_shape", '"columns" must be an array of names, such as ["a", "b"].')
    if width is not None and len(columns) != width:
        raise ragged(0, width, len(columns))
    return tuple(map(str.strip, map(str, columns)))


def _as_text(cell: object) -> str:
    if isinstance(cell, str):
        return cell
    return str(cell).lower() if isinstance(cell, bool) else "[…]" if type(cell) is list else "{…}"


def _bad_shape(cause: str) -> Invalid:
    return Invalid("bad_shape", f"{cause} {_FORMS}")


def _explain(error: orjson.JSONDecodeError, lines_before: int) -> ServiceError:
    place = f"line {lines_before + error.lineno}, character {error.colno}"
    if "infinity" in error.msg or _NOT_FINITE.match(error.doc, error.pos):
        return Invalid(
            "not_finite",
            f"The number at {place} is NaN, infinite or too large for float64. "
            "Send null for a gap.",
        )
    if "depth" in error.msg or "recursion" in error.msg:
        return _bad_shape("The document is nested too deeply.")
    if "utf-8" in error.msg.lower() or "\0" in error.doc[:2]:
        return Malformed("bad_encoding", "The JSON is not UTF-8 text. Save it as UTF-8.")
    return Malformed("malformed_body", f"The body is not JSON: {error.msg} at {place}. {_FORMS}")
