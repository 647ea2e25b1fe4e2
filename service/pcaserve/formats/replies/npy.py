"""An npy reply."""

from functools import lru_cache
from io import BytesIO
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from pcaserve.errors import NotAcceptable
from pcaserve.formats.replies.results import Part, Results


def write_npy(results: Results, out: BinaryIO) -> None:
    if "causes" in results.names:
        raise NotAcceptable(
            "not_acceptable", "An npy reply cannot hold causes. Accept JSON, CSV or Arrow."
        )
    for at, part in enumerate(results.parts()):
        block = _one_array(part)
        if at == 0:
            out.write(_header(block.dtype, (sum(results.heights), *block.shape[1:])))
        out.write(block.view(np.uint8).data)


@lru_cache(maxsize=64)  # writing it takes longer than scoring a small array
def _header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    fields = {"descr": npy_format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    npy_format.write_array_header_1_0(header := BytesIO(), fields)
    return header.getvalue()


def _one_array(part: Part) -> NDArray[Any]:
    """A lone matrix as it is, and several fields as a structured array."""
    first, *others = part.fields.values()
    if not others:
        return np.ascontiguousarray(first)
    layout = [(name, field.dtype, field.shape[1:]) for name, field in part.fields.items()]
    records = np.empty(len(first), layout)
    for name, field in part.fields.items():
        records[name] = field
    return records
