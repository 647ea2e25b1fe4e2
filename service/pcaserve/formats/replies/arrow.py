"""An Arrow stream as a reply, with the envelope in its schema's metadata."""

from collections.abc import Sequence
from itertools import chain
from typing import BinaryIO

import numpy as np

from pcaserve.formats.replies.flat import flatten
from pcaserve.formats.replies.json import dumps
from pcaserve.formats.replies.results import Part, Results
from pcaserve.formats.source import Label


def write_arrow(results: Results, out: BinaryIO) -> None:
    import pyarrow as pa  # heavy, and the other replies do without it

    def label_array(cells: Sequence[Label], types: set[type]) -> pa.Array:
        kind = str if str in types else float if float in types else int
        arrow_type = {str: pa.string(), float: pa.float64(), int: pa.int64()}[kind]
        return pa.array([cell if cell is None else kind(cell) for cell in cells], arrow_type)

    def batch(part: Part) -> pa.RecordBatch:
        label_types = iter(results.label_types.values())
        names, arrays = [], []
        for run_names, cells in flatten(part, results.columns):
            names += run_names
            if isinstance(cells, np.ndarray):
                columns = np.ascontiguousarray(cells.reshape(len(cells), -1).T)
                arrays += [pa.array(column, from_pandas=True) for column in columns]  # NaN to null
            else:  # the labels come first; after them, only the names of causes
                arrays.append(
                    label_array(cells, next(label_types, {str if results.columns else int}))
                )
        return pa.RecordBatch.from_arrays(arrays, names=names)

    batches = map(batch, results.parts())
    first = next(batches)
    metadata = {
        key: value if isinstance(value, str) else dumps(value)
        for key, value in results.envelope.items()
    }
    with pa.ipc.new_stream(out, first.schema.with_metadata(metadata)) as writer:
        for each in chain([first], batches):
            writer.write_batch(each)
