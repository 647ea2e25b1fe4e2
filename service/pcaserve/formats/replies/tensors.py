"""The Open Inference Protocol's response, with Triton's extension for binary tensors."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pcaserve.formats.replies.json import dumps
from pcaserve.formats.replies.results import Results

_DATATYPES = {"bool": "BOOL", "int64": "INT64", "float64": "FP64"}


def write_response(
    results: Results, head: Mapping[str, object], outputs: Mapping[str, bool], out: BinaryIO
) -> int | None:
    """Write the outputs, each binary or not, and give the JSON's length if any is binary."""
    length = out.write(dumps(head)[:-1] + b',"outputs":[')
    for at, (name, binary) in enumerate(outputs.items()):
        first = next(_blocks(results, name))
        shape = (sum(results.heights), *first.shape[1:])
        described = {"name": name, "datatype": _DATATYPES[first.dtype.name], "shape": shape}
        length += out.write(b"," if at else b"")
        if binary:
            size = {"binary_data_size": math.prod(shape) * first.itemsize}
            length += out.write(dumps(described | {"parameters": size}))
            continue
        length += out.write(dumps(described)[:-1])
        for number, block in enumerate(_blocks(results, name)):
            numbers = dumps(block.ravel())
            length += out.write((b"," if number else b',"data":[') + numbers[1:-1])
        length += out.write(b"]}")
    length += out.write(b"]}")
    for name in filter(outputs.get, outputs):
        out.writelines(block.ravel().view(np.uint8).data for block in _blocks(results, name))
    return length if any(outputs.values()) else None


def _blocks(results: Results, name: str) -> Iterator[NDArray[Any]]:
    return map(np.asarray, results.field(name))
