"""Tables with named columns. They go as Arrow, for the service to match with the model's."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcaserve.client.rows.tables import Columns, Rows, Table, as_array
from pcaserve.client.transport.session import Body

# The service holds one record batch at a time.
_BATCH_BYTES = 16 << 20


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


class _PandasFrame(Frame):
    def frame(self, columns: Columns) -> Any:
        return Table.frame(self, columns).set_axis(self.rows.index)

    def _names(self) -> Any:
        return self.rows.columns

    def _select(self, span: slice, columns: list[str]) -> Rows:
        return self.rows.iloc[span][columns]

    def _arrow(self, span: slice) -> Any:
        import pyarrow as pa

        # Arrow refuses a column that mixes numbers and words; as text, the service reads both.
        arrays = [
            pa.array(column.astype("string") if column.dtype == object else column)
            for _, column in self.rows.iloc[span].items()
        ]
        return pa.table(arrays, names=list(map(str, self.rows.columns)))


class _UnnamedPandasFrame(_PandasFrame):
    content_type = Table.content_type

    def encode(self, span: slice) -> Iterator[bytes]:
        rows = self.rows.iloc[span]
        matrix = rows.to_numpy()
        if matrix.dtype == object:  # as columns that can hold pd.NA give
            matrix = np.where(rows.isna(), np.nan, matrix)
        return Table(as_array(matrix)).encode(slice(0, len(rows)))


def pandas_table(rows: Rows) -> Frame:
    # 0, 1, 2, … are what pandas puts where there are no names.
    is_unnamed = list(rows.columns) == list(range(rows.shape[1]))
    return _UnnamedPandasFrame(rows) if is_unnamed else _PandasFrame(rows)
