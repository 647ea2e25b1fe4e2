"""A SciPy sparse matrix, as `scipy.sparse.save_npz` writes it: a zip of .npy arrays.

Nothing is unpickled. SciPy's compiled code trusts a matrix's indices, so they are checked here
before it sees them.
"""

import math
import zlib
from collections.abc import Iterator
from tokenize import TokenError
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray
from scipy import sparse

from pcaserve.errors import Invalid, Malformed, TooLarge, quote
from pcaserve.formats.body import ROWS, UNPACKED_BYTES, Limits, open_content
from pcaserve.formats.source import CELL_BYTES, Chunk, Source, Upload, chunk_height, no_rows
from pcaserve.formats.values import not_finite
from pcaserve.pca.sparse.projection import Sparse

_MEMBERS = ("format", "shape", "data", "indices", "indptr", "row", "col", "coords")
# The matrix is held whole, as a JSON document is, but does not grow severalfold when parsed.
_DOCUMENTS = 4
# A stored value as float64 with its index, and the few numbers that work keeps for any row.
_VALUE_BYTES, _ROW_BYTES = 12, 64
_UNREADABLE = (
    *(BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ValueError, TypeError, SyntaxError, TokenError, OverflowError),
)

_Arrays = dict[str, NDArray[Any]]


def read(upload: Upload) -> Source:
    limits = upload.limits
    arrays = _unzip(upload)
    if not {"format", "shape", "data"} <= arrays.keys():
        raise Invalid(
            "bad_shape",
            "The npz file holds no sparse matrix. Write it with scipy.sparse.save_npz, or send a "
            "dense array as application/x-npy.",
        )
    shape, values = arrays["shape"], arrays["data"]
    if shape.shape != (2,) or shape.dtype.kind not in "iu" or shape.min() < 0:
        raise Invalid("bad_shape", f"The matrix's shape is {quote(shape)}. Send rows × columns.")
    height, width = shape.tolist()
    if not (height and width):
        raise no_rows()
    limits.check_columns(width)
    limits.check_allowance(height, ROWS)
    _check_size(height * _ROW_BYTES + values.size * _VALUE_BYTES, limits)
    if values.dtype.kind not in "fiub":
        raise Invalid(
            "not_a_number", f"The matrix's type is {quote(values.dtype)}. Send floats or integers."
        )

    with np.errstate(over="ignore", invalid="ignore"):
        matrix = _as_csr(arrays, values.astype(np.float64, copy=False), (height, width))
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    # An empty row takes no room in the file, yet its reconstruction is as wide as any.
    empty_rows = height - int(np.count_nonzero(np.diff(matrix.indptr)))
    limits.check_allowance(empty_rows * width * CELL_BYTES, UNPACKED_BYTES)
    source = Source("npz", None, width, _chunks(matrix, limits), typed=True, sparse=matrix)
    source.reread = lambda: _chunks(matrix, limits)
    if values.dtype.kind == "f" and values.itemsize < matrix.data.itemsize:
        source.epsilons = dict.fromkeys(range(width), float(np.finfo(values.dtype).eps))
    if (infinite := np.isinf(matrix.data)).any():
        at = infinite.argmax()
        row = np.searchsorted(matrix.indptr, at, side="right") - 1
        raise not_finite(int(row), int(matrix.indices[at]), source)
    return source


def _unzip(upload: Upload) -> _Arrays:
    try:
        with open_content(upload.content) as file, ZipFile(file) as archive:
            present = set(archive.namelist())
            members = {n: archive.getinfo(f"{n}.npy") for n in _MEMBERS if f"{n}.npy" in present}
            _check_size(sum(member.file_size for member in members.values()), upload.limits)
            arrays = {}
            for name, member in members.items():
                if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
                    raise ValueError("other methods unpack without a bound")
                with archive.open(member) as packed:
                    npy_format.read_magic(packed)
                    shape, _, dtype = npy_format.read_array_header_1_0(packed)
                    if math.prod(shape) * max(dtype.itemsize, 1) > member.file_size:
                        raise ValueError("NumPy would set aside the room that the header claims")
                    packed.seek(0)
                    arrays[name] = npy_format.read_array(packed, allow_pickle=False)
            return arrays
    except _UNREADABLE as error:
        raise _damaged("is cut short, or is not a zip of plain arrays") from error


def _as_csr(arrays: _Arrays, values: NDArray[np.float64], shape: tuple[int, int]) -> Sparse:
    layout = arrays["format"].tobytes()[:16].replace(b"\0", b"").decode("latin-1")
    if layout not in ("csr", "csc", "coo"):
        raise Invalid(
            "bad_shape", f"The matrix's format is {quote(layout)}. Convert it with .tocsr()."
        )
    if values.ndim != 1:
        raise _damaged("has values that are not a flat array")
    count = len(values)
    if layout == "coo":
        if "coords" in arrays and arrays["coords"].shape == (2, count):
            arrays["row"], arrays["col"] = arrays["coords"]
        places = _indices(arrays, "row", count, shape[0]), _indices(arrays, "col", count, shape[1])
        return sparse.coo_array((values, places), shape=shape).tocsr()
    lines, across = shape if layout == "csr" else shape[::-1]
    starts = _indices(arrays, "indptr", lines + 1, count + 1)
    if starts[0] != 0 or (np.diff(starts) < 0).any():
        raise _damaged("has an indptr that does not ascend from 0")
    parts = values, _indices(arrays, "indices", count, across), starts
    build: Any = sparse.csr_array if layout == "csr" else sparse.csc_array
    matrix: Sparse = build(parts, shape=shape).tocsr()
    return matrix


def _indices(arrays: _Arrays, name: str, count: int, end: int) -> NDArray[np.int32 | np.int64]:
    """The named array, if it is `count` integers from 0 up to `end`."""
    found = arrays.get(name)
    if found is None or found.shape != (count,) or found.dtype.kind not in "iu":
        raise _damaged(f"lacks an array {name!r} of {count:,} integers")
    if count and not (found.min() >= 0 and found.max() < end):
        raise _damaged(f"has an entry of {name!r} that lies outside the matrix")
    return found.astype(np.int32 if end <= np.iinfo(np.int32).max else np.int64, copy=False)


def _chunks(matrix: Sparse, limits: Limits) -> Iterator[Chunk]:
    height, width = matrix.shape
    limits.check_unpacked(height * width * CELL_BYTES)
    step = chunk_height(width)
    for start in range(0, height, step):
        yield Chunk(
            matrix[start : start + step].toarray(), progress=min(1, (start + step) / height)
        )


def _check_size(size: int, limits: Limits) -> None:
    limits.check_unpacked(size)
    if size > (most := _DOCUMENTS * limits.max_document_bytes):
        raise TooLarge(
            "document_too_large",
            f"A sparse matrix is held whole, up to {most:,} bytes, and this one takes {size:,}. "
            "Send fewer rows, or raise PCASERVE_MAX_DOCUMENT_BYTES.",
        )


def _damaged(fault: str) -> Malformed:
    return Malformed(
        "malformed_body", f"The npz file {fault}. Write it again with scipy.sparse.save_npz."
    )
