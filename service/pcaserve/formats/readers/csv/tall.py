"""Parse tall blocks of CSV with Arrow: straight to float64, but for columns that hold text."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.csv

from pcaserve.formats.names import is_label_name
from pcaserve.formats.readers.arrow.columns import chunk_from_batch
from pcaserve.formats.source import Chunk

_PARALLEL_BYTES = 2 << 20  # Arrow shares out the work a megabyte at a time


class TallParser:
    """Remembers the columns in which text was seen, so that a block is seldom parsed twice."""

    def __init__(self, names: Sequence[str] | None, width: int, separator: str) -> None:
        self._keys = [str(at) for at in range(width)]
        self._separator = separator
        # Labels go back as they were written, which float64 would not allow.
        self._textual = {at for at, name in enumerate(names or ()) if is_label_name(name)}

    def parse(self, block: bytes, decimal: str) -> Chunk | None:
        """None unless every row has the table's width and none is blank."""
        for textual in (self._textual, range(len(self._keys))):
            try:
                table = self._read(block, decimal, textual)
            except pa.ArrowInvalid:
                continue
            if not table.num_rows:
                return None
            chunk = chunk_from_batch(table.combine_chunks().to_batches()[0], textual, decimal)
            self._textual.update(chunk.text)
            return None if _has_blank_row(chunk) else chunk
        return None

    def _read(self, block: bytes, decimal: str, textual: Collection[int]) -> pa.Table:
        text, number = pa.string(), pa.float64()
        types = {key: text if at in textual else number for at, key in enumerate(self._keys)}
        return pyarrow.csv.read_csv(
            pa.py_buffer(block),
            pyarrow.csv.ReadOptions(
                column_names=self._keys, use_threads=len(block) > _PARALLEL_BYTES
            ),
            pyarrow.csv.ParseOptions(delimiter=self._separator, newlines_in_values=b'"' in block),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], decimal_point=decimal),
        )


def _has_blank_row(chunk: Chunk) -> bool:
    """Whether a row may be bare separators."""
    rows = np.flatnonzero(np.isnan(chunk.values[:, -1]) & np.isnan(chunk.values[:, 0]))
    rows = rows[np.isnan(chunk.values[rows]).all(axis=1)]
    always_filled = any(text.total == len(chunk.values) for text in chunk.text.values())
    return len(rows) > 0 and not always_filled
