"""Parquet, read a few pages at a time however large its row groups are."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from pcaserve.formats.readers.arrow_columns import arrow_errors, source_from_batches
from pcaserve.formats.source import Source, Upload, chunk_height

_BUFFER_BYTES = 1 << 16  # for each column; without a buffer, a row group is read whole
_CELL_BYTES = 8


def read(upload: Upload) -> Source:
    content = upload.content
    with arrow_errors("parquet"):
        file = pa.BufferReader(content) if isinstance(content, bytes) else pa.OSFile(str(content))
        metadata = pq.read_metadata(file)
        upload.limits.check_columns(metadata.num_columns)
        groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
        n_rows = sum(group.num_rows for group in groups)
        upload.limits.check_unpacked(n_rows * metadata.num_columns * _CELL_BYTES)
        upload.limits.check_unpacked(sum(group.total_byte_size for group in groups))
        table = pq.ParquetFile(
            file,
            metadata=metadata,
            pre_buffer=False,
            buffer_size=0 if isinstance(content, bytes) else _BUFFER_BYTES,
        )
        schema = table.schema_arrow

    def batches() -> Iterator[tuple[pa.RecordBatch, float]]:
        done = 0
        with file:
            for batch in table.iter_batches(chunk_height(len(schema)), use_threads=False):
                done += batch.num_rows
                yield batch, done / max(n_rows, done, 1)

    return source_from_batches("parquet", schema, batches())
