"""Parquet, read a few pages at a time however large its row groups are."""

import pyarrow as pa
import pyarrow.parquet as pq

from pcaserve.formats.body import Limits
from pcaserve.formats.readers.arrow.tables import (
    Batches,
    Table,
    arrow_errors,
    longest_entry,
    open_file,
    rows_at_once,
)
from pcaserve.formats.source import CELL_BYTES, Source, Upload

_BUFFER_BYTES = 1 << 16  # for each column; without a buffer, a row group is read whole
_ALL_BUFFERS_BYTES = 16 << 20
_LARGEST_COPY_BYTES = 1 << 30  # a larger copy waits for the disk: numbers decode again sooner
_MOST_THREADS = 4  # each keeps a heap of its own


def read(upload: Upload) -> Source:
    content, limits = upload.content, upload.limits
    with arrow_errors("parquet"):
        file = open_file(content)
        metadata = pq.read_metadata(file)
        limits.check_columns(metadata.num_columns)
        groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
        n_rows = sum(group.num_rows for group in groups)
        n_bytes = n_rows * metadata.num_columns * CELL_BYTES
        limits.check_unpacked(n_bytes)
        limits.check_unpacked(sum(group.total_byte_size for group in groups))
        share = min(_BUFFER_BYTES, _ALL_BUFFERS_BYTES // max(metadata.num_columns, 1))
        buffer_size = 0 if isinstance(content, bytes) else share
        options = {"metadata": metadata, "pre_buffer": False, "buffer_size": buffer_size}
        parquet = pq.ParquetFile(file, **options)
        table = Table("parquet", parquet.schema_arrow, limits)
        row_bytes = _row_bytes(file, options, limits) if table.odd else 0
    height = rows_at_once(len(table.names), row_bytes)
    pa.set_cpu_count(min(pa.cpu_count(), _MOST_THREADS))

    def batches() -> Batches:
        done = 0
        for batch in parquet.iter_batches(height, use_threads=n_rows > height):
            done += batch.num_rows
            yield batch, done / max(n_rows, done, 1)

    source = table.source(batches())
    if n_bytes > _LARGEST_COPY_BYTES and not row_bytes:
        source.reread = lambda: table.chunks(batches())
    return source


def _row_bytes(file: pa.NativeFile, options: dict[str, object], limits: Limits) -> int:
    """What a row's text and lists may unpack to. A dictionary stores a long text only once."""
    table = pq.ParquetFile(file, **options)
    leaves = [table.schema.column(at) for at in range(table.metadata.num_columns)]
    texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
    varying = [
        at
        for at, leaf in enumerate(leaves)
        if leaf.max_repetition_level or "BYTE_ARRAY" in leaf.physical_type
    ]
    encoded = pq.ParquetFile(file, read_dictionary=texts, **options) if texts else None
    most = 0
    for index in range(table.num_row_groups if varying else 0):
        group = table.metadata.row_group(index)
        chunks = [group.column(at) for at in varying]
        size = sum(c.total_uncompressed_size + c.num_values * CELL_BYTES for c in chunks)
        limits.check_unpacked(size)
        size //= max(group.num_rows, 1)
        if encoded and group.num_rows:
            first = next(encoded.iter_batches(1, [index], texts, use_threads=False))
            size += sum(map(longest_entry, first.columns))
        most = max(most, size)
    return most
