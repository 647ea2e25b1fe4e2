"""The caller's rows as request bodies, and results in the caller's kind of table.

A library is imported only once an object of its own has shown that the caller has loaded it.
"""

import json
import secrets
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import quote

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from pcaserve.client.errors import invalid
from pcaserve.client.session import Body, Chunks

# An array, a list of lists or of dicts, a pandas, polars or Arrow table, or a SciPy sparse matrix.
Rows: TypeAlias = Any
Columns: TypeAlias = Sequence[tuple[str, Any]]

JSON, NPY = "application/json", "application/x-npy"
_ARROW = "application/vnd.apache.arrow.stream"
_CHUNK_BYTES = 1 << 20
_CELL_BYTES = 8


@dataclass(frozen=True)
class File:
    """A file for the service to parse. Without `content_type`, its name tells its format."""

    path: str | PathLike[str]
    content_type: str | None = None

    def body(self) -> Body:
        path = Path(self.path)
        content_type, opening, closing = self.content_type, "", ""
        if not content_type:
            boundary, name = secrets.token_hex(16), quote(path.name, errors="replace")
            content_type = f"multipart/form-data; boundary={boundary}"
            disposition = f'Content-Disposition: form-data; name="file"; filename="{name}"'
            opening, closing = f"--{boundary}\r\n{disposition}\r\n\r\n", f"\r\n--{boundary}--\r\n"
        path.stat()  # a missing file should fail here, and not halfway through a request

        def chunks() -> Iterator[bytes]:
            with path.open("rb") as file:
                yield opening.encode()
                yield from iter(lambda: file.read(_CHUNK_BYTES), b"")
                yield closing.encode()

        return Body(content_type, Chunks(chunks))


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
        yield from (self.rows[part].tobytes() for part in self.spans(_CHUNK_BYTES, span))

    def frame(self, columns: Columns) -> Any:
        """Columns of results as the caller's kind of table: pandas, if the rows were no table."""
        import pandas as pd

        return pd.DataFrame(dict(columns))

    def like(self, matrix: NDArray[Any], names: Sequence[str]) -> Any:
        return matrix


class _Records(Table):
    content_type = JSON
    piece_bytes = 1 << 19  # as text they are several times larger

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.rows[0])

    def encode(self, span: slice) -> Iterator[bytes]:
        # NaN differs from itself, and JSON's gap is null.
        rows = [{k: v if v == v else None for k, v in row.items()} for row in self.rows[span]]
        yield json.dumps({"rows": rows}, default=str).encode()


class _Sparse(Table):
    content_type = "application/x-npz"

    def spans(self, size: int, span: slice = slice(0, None)) -> Iterator[slice]:
        height, width = self.shape
        return super().spans(size * height * width // max(self.rows.nnz, height), span)

    def encode(self, span: slice) -> Iterator[bytes]:
        from scipy.sparse import save_npz

        save_npz(buffer := BytesIO(), self.rows[span], compressed=False)
        yield buffer.getvalue()


class Frame(Table):
    """Named columns, sent as Arrow for the service to match with the model's."""

    content_type = _ARROW
    # Arrow is parsed in a worker process, and each hand-over has its price.
    piece_bytes = 32 << 20

    def encode(self, span: slice) -> Iterator[bytes]:
        import pyarrow as pa

        table, buffer = self.arrow(span), BytesIO()
        height = next(self.spans(self.piece_bytes)).stop
        with pa.ipc.new_stream(buffer, table.schema) as writer:
            for batch in table.to_batches(height):
                writer.write_batch(batch)
                yield buffer.getvalue()
                buffer.seek(0)
                buffer.truncate()
        yield buffer.getvalue()

    def arrow(self, span: slice) -> Any:
        import pyarrow as pa

        return pa.table(self.rows[span])

    def frame(self, columns: Columns) -> Any:
        import pyarrow as pa

        return pa.table(dict(columns))

    def like(self, matrix: NDArray[Any], names: Sequence[str]) -> Any:
        return self.frame(list(zip(names, matrix.T, strict=True)))


class _Pandas(Frame):
    def __init__(self, rows: Rows) -> None:
        super().__init__(rows)
        # 0, 1, 2, … are what pandas puts where there are no names.
        self._unnamed = list(rows.columns) == list(range(rows.shape[1]))
        if self._unnamed:
            self.content_type, self.piece_bytes = Table.content_type, Table.piece_bytes

    def encode(self, span: slice) -> Iterator[bytes]:
        if not self._unnamed:
            return super().encode(span)
        rows = self.rows.iloc[span]
        rows = rows.to_numpy(na_value=np.nan) if rows.isna().any(axis=None) else rows.to_numpy()
        return Table(_array(rows)).encode(slice(0, len(rows)))

    def arrow(self, span: slice) -> Any:
        import pyarrow as pa

        # Arrow refuses a column that mixes numbers and words; as text, the service reads both.
        arrays = [
            pa.array(column.astype("string") if column.dtype == object else column)
            for _, column in self.rows.iloc[span].items()
        ]
        return pa.table(arrays, names=list(map(str, self.rows.columns)))

    def frame(self, columns: Columns) -> Any:
        return super().frame(columns).set_axis(self.rows.index)


class _Polars(Frame):
    def encode(self, span: slice) -> Iterator[bytes]:
        import polars as pl

        # Each chunk becomes a record batch, and the service holds one batch at a time.
        chunks = [self.rows[part].rechunk() for part in self.spans(self.piece_bytes, span)]
        yield pl.concat(chunks, rechunk=False).write_ipc_stream(None).getvalue()

    def frame(self, columns: Columns) -> Any:
        import polars as pl

        return pl.DataFrame(dict(columns))


def table_of(rows: Rows) -> Table:
    table: Table
    if _is(rows, "pandas", "DataFrame"):
        table = _Pandas(rows)
    elif _is(rows, "polars", "DataFrame"):
        table = _Polars(rows)
    elif _is(rows, "pyarrow", "Table", "RecordBatch"):
        table = Frame(rows)
    elif _is(rows, "scipy.sparse", "sparray", "spmatrix") and rows.ndim == 2:
        table = _Sparse(rows.tocsr())
    elif isinstance(rows, list) and rows and all(isinstance(row, Mapping) for row in rows):
        table = _Records(rows)
    else:
        table = Table(_array(rows))
    if 0 in table.shape:
        raise invalid("no_rows", "The table has no rows or no columns. Send at least one of each.")
    return table


def whole_body(rows: Rows) -> Body:
    """All rows in one body, which is made as it is sent. A path stands for its file."""
    if isinstance(rows, str | PathLike):
        rows = File(rows)
    if isinstance(rows, File):
        return rows.body()
    table = table_of(rows)
    return Body(table.content_type, Chunks(lambda: table.encode(slice(0, table.shape[0]))))


def _is(rows: Rows, module: str, *kinds: str) -> bool:
    library = sys.modules.get(module)
    return bool(library) and isinstance(rows, tuple(getattr(library, kind) for kind in kinds))


def _array(rows: Rows) -> NDArray[Any]:
    if _is(rows, "numpy.ma", "MaskedArray"):
        rows = rows.astype(np.result_type(rows, np.float32)).filled(np.nan)
    try:
        array = np.asarray(rows)
        if array.dtype == object:
            array = array.astype(np.float64)  # None becomes a gap
    except (TypeError, ValueError) as error:
        detail = f"The rows are not a table of numbers ({error}). Send an array or a frame."
        raise invalid("not_a_number", detail) from None
    if array.ndim != 2:
        detail = f"The rows have the shape {array.shape}. Send rows × columns; one row is [row]."
        raise invalid("bad_shape", detail)
    return array
