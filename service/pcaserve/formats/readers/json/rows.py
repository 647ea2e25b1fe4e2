"""From parsed rows, arrays or records, to chunks."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from pcaserve.errors import Invalid, quote
from pcaserve.formats.body import ABSENT_KEYS
from pcaserve.formats.cells import chunk_from_cells
from pcaserve.formats.columns import refuse_duplicates
from pcaserve.formats.names import fold
from pcaserve.formats.readers.json.syntax import bad_shape
from pcaserve.formats.source import Chunk, Source, Upload, ragged
from pcaserve.formats.values import ABSENT


class Table:
    """Parsed rows, as arrays or as records. The first rows settle the columns."""

    def __init__(self, rows: list[Any], names: tuple[str, ...] | None, upload: Upload) -> None:
        self._kind = type(rows[0])
        self._check_kinds(rows, 0)
        self._limits = upload.limits
        self._ignores_new_keys = bool(upload.expected)
        self._keys: list[str] = []
        self._absent = 0
        if self._kind is dict:
            if names is not None:
                raise bad_shape('Rows that are objects name their columns, so drop "columns".')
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
            raise bad_shape("Row 1 is empty.")

    def source(self, format: str, chunks: Iterator[Chunk], state: str | None = None) -> Source:
        ordered = self._kind is list
        return Source(
            format, self._names, self.width, chunks, typed=True, ordered=ordered, state=state
        )

    def chunk(self, rows: list[Any], rows_before: int, progress: float) -> Chunk:
        self._check_kinds(rows, rows_before)
        if (
            self._kind is dict
        ):  # records that share few keys make a table far larger than their text
            self._absent += sum(max(self.width - len(row), 0) for row in rows)
            self._limits.check_allowance(self._absent, ABSENT_KEYS)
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
                raise bad_shape(f"Row {at} is a single value, not an array or an object.")
            if type(row) is not self._kind:
                raise bad_shape(f"Row {at} differs from row 1: arrays and objects are mixed.")


def column_names(columns: Any, width: int | None) -> tuple[str, ...]:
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
