"""NumPy's .npy format: a 2-D array of real numbers. Nothing is ever unpickled."""

from collections.abc import Iterator
from functools import lru_cache
from io import BytesIO
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from pcaserve.errors import Invalid, Malformed, quote
from pcaserve.formats.body import Content, first_bytes, size_of
from pcaserve.formats.source import Chunk, Source, Upload, chunk_height, no_rows

_LENGTH_AT = 8  # after the magic string and the version
_LONGEST_HEADER = 10_000  # NumPy's own limit


class _Header(NamedTuple):
    height: int
    width: int
    dtype: np.dtype[Any]
    by_column: bool
    size: int


def read(upload: Upload) -> Source:
    content = upload.content
    lead = first_bytes(content, _LENGTH_AT + 4)
    length_end = _LENGTH_AT + (2 if lead[6:7] == b"\x01" else 4)
    length = min(int.from_bytes(lead[_LENGTH_AT:length_end], "little"), _LONGEST_HEADER)
    header = _parse_header(first_bytes(content, length_end + length))
    upload.limits.check_columns(header.width)
    promised, held = header.height * header.width * header.dtype.itemsize, size_of(content)
    if header.size + promised != held:
        raise Malformed(
            "malformed_body",
            f"The npy header promises {promised:,} bytes of values and the body holds "
            f"{held - header.size:,}. Send one whole file from numpy.save, with --data-binary.",
        )
    source = Source("npy", None, header.width, _chunks(content, header), typed=True)
    if header.dtype.kind == "f" and header.dtype.itemsize < np.float64().itemsize:
        source.epsilons = dict.fromkeys(range(header.width), float(np.finfo(header.dtype).eps))
    if not header.by_column:
        source.reread = lambda: _chunks(content, header)
    return source


@lru_cache(maxsize=64)  # parsing it takes longer than scoring a small array
def _parse_header(raw: bytes) -> _Header:
    file = BytesIO(raw)
    try:
        if npy_format.read_magic(file) == (1, 0):
            shape, by_column, dtype = npy_format.read_array_header_1_0(file)
        else:
            shape, by_column, dtype = npy_format.read_array_header_2_0(file)
    except (ValueError, TypeError, SyntaxError, TokenError, RecursionError, MemoryError) as error:
        raise Malformed(
            "malformed_body", "The body has no valid npy header. Write it with numpy.save."
        ) from error
    if dtype.kind not in "fiu":
        raise Invalid(
            "not_a_number",
            f"The array's type is {quote(dtype)}. Send a plain array of floats or integers.",
        )
    if len(shape) != 2 or min(shape) < 0:
        raise Invalid(
            "bad_shape",
            f"The array's shape is {quote(shape)}. Send rows × columns; one row is reshape(1, -1).",
        )
    if 0 in shape:
        raise no_rows()
    return _Header(int(shape[0]), int(shape[1]), dtype, by_column, file.tell())


def _chunks(content: Content, header: _Header) -> Iterator[Chunk]:
    step = chunk_height(header.width)
    for start in range(0, header.height, step):
        stop = min(start + step, header.height)
        values = _rows(content, header, start, stop)
        if values.dtype != np.float64 or not (values.flags.c_contiguous and values.flags.aligned):
            with np.errstate(over="ignore", invalid="ignore"):  # infinities are refused later
                values = values.astype(np.float64, order="C")
        yield Chunk(values, progress=stop / header.height)


def _rows(content: Content, header: _Header, start: int, stop: int) -> NDArray[Any]:
    height, width, dtype, by_column, offset = header
    if isinstance(content, bytes):
        whole = np.ndarray((height, width), dtype, content, offset, order="F" if by_column else "C")
        return whole[start:stop]
    if not by_column:
        offset += start * width * dtype.itemsize
        return np.fromfile(content, dtype, (stop - start) * width, offset=offset).reshape(-1, width)
    columns = np.empty((width, stop - start), dtype)
    with content.open("rb", buffering=0) as file:
        for at, column in enumerate(columns.view(np.uint8)):
            file.seek(offset + (at * height + start) * dtype.itemsize)
            file.readinto(column)
    return columns.T
