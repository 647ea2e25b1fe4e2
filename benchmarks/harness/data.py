"""Made-up sensor rows, and the forms in which they travel."""

import io

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

JSON, CSV, NPY = "application/json", "text/csv", "application/x-npy"
ARROW, PARQUET = "application/vnd.apache.arrow.stream", "application/vnd.apache.parquet"
COLUMNS, COMPONENTS = 52, 10
# The service reads an Arrow record batch whole, and refuses one past its document limit.
_BATCH_CELLS = 16_000_000
_WRITERS = {CSV: pa.csv.CSVWriter, ARROW: pa.ipc.new_stream, PARQUET: pa.parquet.ParquetWriter}


class Plant:
    """Columns of different level and scale, driven by a few hidden factors plus noise."""

    def __init__(self, width, seed):
        self.width = width
        self.random = np.random.default_rng([seed, width])
        self.n_components = min(COMPONENTS, max(width // 3, 1))
        strengths = np.linspace(1, 0.4, self.n_components)[:, None]
        self._mixing = strengths * self.random.standard_normal((self.n_components, width))
        self._scale = self.random.lognormal(size=width)
        self._level = self.random.uniform(-50, 200, width)

    def rows(self, count):
        rows = self.random.standard_normal((count, self.width))
        rows += self.random.standard_normal((count, self.n_components)) @ self._mixing
        rows *= self._scale
        rows += self._level
        return rows


def with_gaps(rows, share, random):
    return np.where(random.random(rows.shape) < share, np.nan, rows)


def as_table(rows):
    columns = np.ascontiguousarray(rows.T)
    return pa.table({f"x{i}": pa.array(each, from_pandas=True) for i, each in enumerate(columns)})


def to_json(content):
    return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)


def encode(rows, media_type):
    if media_type == JSON:
        return to_json({"rows": rows})
    sink = io.BytesIO()
    if media_type == NPY:
        np.save(sink, rows)
    else:
        table = as_table(rows)
        with _WRITERS[media_type](sink, table.schema) as writer:
            for batch in table.to_batches(_BATCH_CELLS // rows.shape[1]):
                writer.write_batch(batch)
    return sink.getvalue()
