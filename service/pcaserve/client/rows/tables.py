"""Tables whose library is NumPy, SciPy or none."""

import json
import math
import sys
from collections.abc import Iterator, Sequence
from decimal import Decimal
from io import BytesIO
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from pcaserve.client.errors import invalid
from pcaserve.client.transport.session import Body

# An array, a list of lists or of dicts, a pandas, polars or Arrow table, or a SciPy sparse matrix.
Rows: TypeAlias = Any
Columns: TypeAlias = Sequence[tuple[str, Any]]

JSON, NPY = "application/json", "application/x-npy"
CHUNK_BYTES = 1 << 20
_CELL_BYTES = 8


class Table:
    """An array, and the base of the other kinds."""

    content_type = NPY
    # The service scores an npy body of this size without leaving its process or touching its disk.
    piece_bytes = 4 << 20

    def __init__(self, rows: Rows) -> None:
        self.rows = rows

    @property
    def shape(self) -> tuple[int, int]:
        height, width = self.rows.shape
        return height, width

    def spans(self, size: int, span: slice = slice(0, None)) -> Iterator[slice]:
        """Runs of rows that hold about `size` bytes each."""
        height, width = self.shape
        step, stop = max(size // max(width * _CELL_BYTES, 1), 1), span.stop or height
        return (slice(at, min(at + step, stop)) for at in range(span.start, stop, step))

    def encode(self, span: slice) -> Iterator[bytes]:
        header, rows = BytesIO(), self.rows[span]
        npy_format.write_array_header_1_0(
            header, {"descr": rows.dtype.str, "fortran_order": False, "shape": rows.shape}
        )
        yield header.getvalue()
        yield from (self.rows[part].tobytes() for part in self.spans(CHUNK_BYTES, span))

    def piece(self, span: slice, columns: Sequence[str] = ()) -> Body:
        """`columns` are the model's, once the service has found them in an earlier piece."""
        return Body(self.content_type, b"".join(self.encode(span)))

    def frame(self, columns: Columns) -> Any:
        """Columns of results as the caller's kind of table: pandas, if the rows were no table."""
        import pandas as pd

        return pd.DataFrame(dict(columns))

    def like(self, matrix: NDArray[Any], names: Sequence[str]) -> Any:
        return matrix


class Records(Table):
    content_type = JSON
    piece_bytes = 1 << 19  # as text they are several times larger

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.rows[0])

    def encode(self, span: slice) -> Iterator[bytes]:
        rows = [{str(key): _plain(cell) for key, cell in row.items()} for row in self.rows[span]]
        yield json.dumps({"rows": rows}).encode()


class Sparse(Table):
    content_type = "application/x-npz"

    def spans(self, size: int, span: slice = slice(0, None)) -> Iterator[slice]:
        height, width = self.shape
        return super().spans(size * height * width // max(self.rows.nnz, height), span)

    def encode(self, span: slice) -> Iterator[bytes]:
        from scipy.sparse import save_npz

        save_npz(buffer := BytesIO(), self.rows[span], compressed=False)
        yield buffer.getvalue()


def as_array(rows: Rows) -> NDArray[Any]:
    if isinstance(rows, np.ma.MaskedArray):
        rows = np.where(rows.mask, np.nan, rows.data)
    try:
        array = np.asarray(rows)
        if array.dtype == object:
            array = np.where(_is_pandas_gap(array), np.nan, array).astype(np.float64)  # None too
    except (TypeError, ValueError) as error:
        detail = f"The rows are not a table of numbers ({error}). Send an array or a frame."
        raise invalid("not_a_number", detail) from None
    if array.ndim != 2:
        detail = f"The rows have the shape {array.shape}. Send rows × columns; one row is [row]."
        raise invalid("bad_shape", detail)
    return array


def _plain(cell: object) -> object:
    """As JSON holds it: a gap as None, and what is no number, such as a time, as text."""
    if cell is None or isinstance(cell, int | str):
        return cell
    if isinstance(cell, float | Real | Decimal):
        return None if math.isnan(cell) else float(cell)
    return None if _is_pandas_gap(cell) is True else str(cell)


def _is_pandas_gap(cells: object) -> Any:
    """`pd.NA` and `pd.NaT` exist only once pandas is loaded."""
    pandas = sys.modules.get("pandas")
    return pandas.isna(cells) if pandas else False
