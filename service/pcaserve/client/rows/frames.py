"""Tables with named columns. They go as Arrow, for the service to match with the model's."""

import json
from collections.abc import Iterator, Sequence
from io import BytesIO
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcaserve.client.errors import invalid
from pcaserve.client.rows.tables import JSON, Columns, Rows, Table, as_array
from pcaserve.client.transport.session import Body

# The service holds one record batch at a time.
_BATCH_BYTES = 16 << 20
# Up to here, writing each number as text costs less than making an Arrow array of each column.
_FEW_ROWS = 32


class Frame(Table):
    """An Arrow table, and the base of the other kinds."""

    content_type = "application/vnd.apache.arrow.stream"

    def piece(self, span: slice, columns: Sequence[str] = ()) -> Body:
        # Where the names agree to the letter, a plain array will do, and is read much faster.
        if columns and set(self._names()).issuperset(columns):
            matrix = np.asarray(self._select(span, list(columns)))
            if matrix.dtype.kind in "fiu":
                return Table(matrix).piece(slice(0, len(matrix)))
        return super().piece(span)

    def encode(self, span: slice) -> Iterator[bytes]:
        import pyarrow as pa

        table, buffer = self._arrow(span), BytesIO()
        with pa.ipc.new_stream(buffer, table.schema) as writer:
            for batch in table.to_batches(next(self.spans(_BATCH_BYTES)).stop):
                writer.write_batch(batch)
                yield buffer.getvalue()
                buffer.seek(0)
                buffer.truncate()
        yield buffer.getvalue()

    def frame(self, columns: Columns) -> Any:
        import pyarrow as pa

        return pa.table(dict(columns))

    def like(self, matrix: NDArray[Any], names: Sequence[str]) -> Any:
        return self.frame(list(zip(names, matrix.T, strict=True)))

    def _names(self) -> Any:
        return self.rows.column_names

    def _select(self, span: slice, columns: list[str]) -> Rows:
        return self.rows[span].select(columns)

    def _arrow(self, span: slice) -> Any:
        import pyarrow as pa

        return pa.table(self.rows[span])


class PolarsFrame(Frame):
    def encode(self, span: slice) -> Iterator[bytes]:
        import polars as pl

        # Each chunk becomes a record batch.
        chunks = [self.rows[part].rechunk() for part in self.spans(_BATCH_BYTES, span)]
        yield pl.concat(chunks, rechunk=False).write_ipc_stream(None).getvalue()

    def frame(self, columns: Columns) -> Any:
        import polars as pl

        return pl.DataFrame(dict(columns))

    def _names(self) -> Any:
        return self.rows.columns

    def _select(self, span: slice, columns: list[str]) -> Rows:
        import polars as pl

        # By itself, `select` would read a name such as ^a.*$ as a pattern.
        return pl.DataFrame(list(map(self.rows[span].get_column, columns)))


class PandasFrame(Frame):
    @property
    def is_numbered(self) -> bool:
        return self.rows.columns.inferred_type in ("integer", "mixed-integer")

    def matched_to(self, columns: Sequence[str]) -> Table:
        """Whether its integer labels are names or positions depends on the model's `columns`."""
        labels, names = list(self.rows.columns), list(map(str, self.rows.columns))
        if list(columns) != names and not set(columns).isdisjoint(names):
            return self
        if labels == list(range(len(labels))):
            return _UnnamedPandasFrame(self.rows)
        numbers = [int(label) for label in labels if isinstance(label, Integral)]
        if not columns and numbers != sorted(numbers):
            raise invalid(
                "ambiguous_table",
                "The frame's columns are numbered out of order, and the model's have no names. "
                "Send frame.sort_index(axis=1) to go by number, or frame.to_numpy() by position.",
            )
        return self

    def piece(self, span: slice, columns: Sequence[str] = ()) -> Body:
        if len(self.rows) <= _FEW_ROWS:
            matrix = self.rows.to_numpy()[span]
            if matrix.dtype == np.float64 and np.isfinite(matrix).all():
                document = {"columns": list(map(str, self._names())), "rows": matrix.tolist()}
                return Body(JSON, json.dumps(document).encode())
        return super().piece(span, columns)

    def frame(self, columns: Columns) -> Any:
        return Table.frame(self, columns).set_axis(self.rows.index)

    def like(self, matrix: NDArray[Any], names: Sequence[str]) -> Any:
        import pandas as pd

        # With its own labels back, 0 for "0", a reconstruction lines up with the frame.
        labels = {str(label): label for label in self._names()}
        return pd.DataFrame(matrix, self.rows.index, [labels.get(name, name) for name in names])

    def _names(self) -> Any:
        return self.rows.columns.tolist()

    def _select(self, span: slice, columns: list[str]) -> Rows:
        return self.rows.iloc[span][columns]

    def _arrow(self, span: slice) -> Any:
        import pyarrow as pa

        arrays = [_arrow_column(column) for _, column in self.rows.iloc[span].items()]
        return pa.table(arrays, names=list(map(str, self._names())))


class _UnnamedPandasFrame(PandasFrame):
    content_type = Table.content_type
    piece = Table.piece

    def encode(self, span: slice) -> Iterator[bytes]:
        matrix = as_array(self.rows.iloc[span])
        return Table(matrix).encode(slice(0, len(matrix)))


def _arrow_column(column: Any) -> Any:
    import pyarrow as pa

    try:
        # Arrow refuses a column that mixes numbers and words; as text, the service reads both.
        return pa.array(column.astype("string") if column.dtype == object else column)
    except pa.ArrowException:
        detail = f"Column {column.name!r} has the type {column.dtype}. Make it float, or drop it."
        raise invalid("not_a_number", detail) from None
