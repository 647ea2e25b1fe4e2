"""The Open Inference Protocol's request, with Triton's extension for binary tensors."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal

import numpy as np
import simdjson
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pcaserve.errors import Invalid, Malformed, quote
from pcaserve.formats.body import Content, Limits, first_bytes, size_of
from pcaserve.formats.readers.json.plain import count_brackets
from pcaserve.formats.source import Chunk, Source, chunk_height

_DTYPES: dict[str, np.dtype[Any]] = {
    f"{name}{bits}": np.dtype(f"<{code}{bits // 8}")
    for name, code in (("FP", "f"), ("INT", "i"), ("UINT", "u"))
    for bits in (8, 16, 32, 64)
    if (name, bits) != ("FP", 8)
}


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class TensorParameters(BaseModel):
    """Clients add hints of their own here, such as MLServer's content_type."""

    binary_data_size: int | None = Field(None, ge=0)
    binary_data: bool | None = None


class InputTensor(_Strict):
    name: str
    shape: list[Annotated[int, Field(ge=1)]] = Field(min_length=1, max_length=2)
    datatype: Literal[tuple(_DTYPES)]  # type: ignore[valid-type]
    parameters: TensorParameters | None = None
    data: Any = Field(None, description="Numbers in row order, flat or nested; `null` is a gap.")


class RequestedOutput(_Strict):
    name: str
    parameters: TensorParameters | None = None


class InferenceRequest(_Strict):
    model_config = ConfigDict(protected_namespaces=())

    id: str | None = None
    model_name: str | None = Field(None, description="Ignored: the path names the model.")
    parameters: dict[str, Any] | None = None
    inputs: list[InputTensor] = Field(min_length=1)
    outputs: list[RequestedOutput] | None = None


def read_request(
    content: Content, json_length: int | None, limits: Limits
) -> tuple[InferenceRequest, list[NDArray[Any]]]:
    """The request, and each input's values in its declared shape."""
    size = size_of(content)
    if json_length is not None and json_length > size:
        raise Malformed("malformed_body", "Inference-Header-Content-Length is past the body's end.")
    offset = json_length or size
    limits.check_document(offset, "The JSON of a request")
    text = first_bytes(content, offset)
    request = _parse(text)
    plain = count_brackets(text) == _known_arrays(request)
    limits.check_columns(len(request.inputs))

    tensors = []
    for tensor in request.inputs:
        promised = tensor.parameters.binary_data_size if tensor.parameters else None
        if promised is None:
            tensors.append(_from_json(tensor, plain))
            continue
        dtype, count = _DTYPES[tensor.datatype], math.prod(tensor.shape)
        if promised != count * dtype.itemsize or offset + promised > size:
            raise _wrong_size(tensor, f"binary data of {min(promised, size - offset):,} bytes")
        buffer = content if isinstance(content, bytes) else np.memmap(content, mode="r")
        tensors.append(np.frombuffer(buffer, dtype, count, offset).reshape(tensor.shape))
        offset += promised
    if offset != size:
        raise Malformed("malformed_body", f"{size - offset:,} bytes follow the last tensor.")
    return request, tensors


def as_table(request: InferenceRequest, tensors: list[NDArray[Any]], width: int) -> Source:
    """One input is the matrix of rows, whatever its name. Several are its columns, by name."""
    names = None
    if len(tensors) == 1:
        # A vector is one row, unless the model has only one column.
        matrix = tensors[0].reshape(-1, 1) if width == 1 == tensors[0].ndim else tensors[0]
        columns = [np.atleast_2d(matrix)]
    else:
        names = tuple(tensor.name for tensor in request.inputs)
        columns = [tensor.reshape(len(tensor), -1) for tensor in tensors]
        if {column.shape for column in columns} != {(len(columns[0]), 1)}:
            raise Invalid(
                "bad_shape", "Send one input of shape [rows, columns], or one of [rows] a column."
            )
    total = sum(column.shape[1] for column in columns)

    def chunks() -> Iterator[Chunk]:
        height = chunk_height(total)
        for start in range(0, len(columns[0]), height):
            pieces = [column[start : start + height] for column in columns]
            # A copy, as the binary data need not be aligned.
            yield Chunk(np.concatenate(pieces, axis=1, dtype=np.float64))

    return Source("tensors", names, total, chunks(), typed=True)


def _parse(text: bytes) -> InferenceRequest:
    try:
        return InferenceRequest.model_validate(_unwrapped(simdjson.Parser().parse(text), depth=4))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the body"
        raise Invalid("bad_shape", f"At {quote(place)}: {first['msg']}.") from None
    except (ValueError, RuntimeError):
        raise Malformed(
            "malformed_body",
            "The body is not JSON with finite numbers. Send null for a gap, and with binary "
            "tensors the header Inference-Header-Content-Length.",
        ) from None


def _unwrapped(node: Any, depth: int) -> Any:
    """Python objects for all but the tensors' data, which would cost one for each number."""
    if depth and isinstance(node, simdjson.Object):
        return {k: node[k] if k == "data" else _unwrapped(node[k], depth - 1) for k in node}
    if depth and isinstance(node, simdjson.Array):
        return [_unwrapped(item, depth - 1) for item in node]
    return node


def _known_arrays(request: InferenceRequest) -> int:
    lists = [tensor.data for tensor in request.inputs if isinstance(tensor.data, simdjson.Array)]
    nested = sum(len(data) for data in lists if _is_nested(data))
    return 1 + (request.outputs is not None) + len(request.inputs) + len(lists) + nested


def _is_nested(data: Any) -> bool:
    return len(data) > 0 and isinstance(data[0], simdjson.Array)


def _from_json(tensor: InputTensor, plain: bool) -> NDArray[Any]:
    data, shape = tensor.data, tensor.shape
    if not isinstance(data, simdjson.Array):
        raise Invalid("bad_shape", f"The input {quote(tensor.name)} has no array of data.")
    nested = _is_nested(data)
    lines: Sequence[Any] = list(data) if nested else [data]
    line_length = shape[-1] if nested else math.prod(shape)
    if len(lines) * line_length != math.prod(shape) or not all(
        isinstance(line, simdjson.Array) and len(line) == line_length for line in lines
    ):
        raise _wrong_size(tensor, "its data")
    if plain:
        with suppress(TypeError):
            return np.frombuffer(data.as_buffer(of_type="d")).reshape(shape)
    cells = [cell for line in lines for cell in line]
    for at, cell in enumerate(cells):
        if cell is not None and type(cell) not in (int, float):
            raise Invalid(
                "not_a_number",
                f"Value {at + 1} of the input {quote(tensor.name)} is not a number or null.",
            )
    return np.array(cells, np.float64).reshape(shape)


def _wrong_size(tensor: InputTensor, what: str) -> Invalid:
    return Invalid(
        "bad_shape",
        f"The input {quote(tensor.name)} is {tensor.datatype} {quote(tensor.shape)}, "
        f"which does not fit {what}.",
    )
