"""Arrow's IPC stream, read one record batch at a time."""

import pyarrow as pa

from pcaserve.errors import UnsupportedFormat
from pcaserve.formats.body import first_bytes, size_of
from pcaserve.formats.readers.arrow.sizes import check_sizes
from pcaserve.formats.readers.arrow.tables import (
    Batches,
    Table,
    arrow_errors,
    longest_entry,
    open_file,
    rows_at_once,
)
from pcaserve.formats.source import CELL_BYTES, Source, Upload

_FILE_MAGIC = b"ARROW1"


def read(upload: Upload) -> Source:
    content, size = upload.content, size_of(upload.content)
    if first_bytes(content, len(_FILE_MAGIC)) == _FILE_MAGIC:
        raise UnsupportedFormat(
            "unsupported_format",
            "The body is an Arrow file (Feather). Send an Arrow stream or Parquet.",
        )
    with arrow_errors("arrow"):
        check_sizes(content, upload.limits)
        file = open_file(content)
        reader = pa.ipc.open_stream(file, options=pa.ipc.IpcReadOptions(use_threads=False))
        table = Table("arrow", reader.schema, upload.limits)

    def batches() -> Batches:
        with file:
            for batch in reader:
                upload.limits.check_unpacked(batch.num_rows * batch.num_columns * CELL_BYTES)
                batch.validate(full=True)  # the reader trusts the offsets that it is sent
                text_bytes = sum(longest_entry(batch.column(at)) for at in table.odd)
                height = rows_at_once(batch.num_columns, text_bytes)
                for start in range(0, batch.num_rows, height):
                    yield batch.slice(start, height), file.tell() / size

    return table.source(batches())
