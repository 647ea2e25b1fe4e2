"""The Open Inference Protocol's scoring doors."""

from functools import lru_cache

from pcaserve.api.doors.answering import JSON_REPLY, RowsHandler, Wording
from pcaserve.api.exchange import read_query
from pcaserve.api.gateway import Door
from pcaserve.errors import Invalid
from pcaserve.formats.media import JSON, NPY
from pcaserve.operations.options import Options
from pcaserve.operations.references import Reference, parse_reference
from pcaserve.operations.scoring.inference import JSON_LENGTH, Inference
from pcaserve.operations.scoring.tasks import Answer

MODEL_PATHS = ("/v2/models/{model}", "/v2/models/{model}/versions/{version}")

_LENGTH_HEADER = b"inference-header-content-length"
_SHORT_JSON_BYTES = 64 << 10


@lru_cache(maxsize=4096)
def reference_in(model: str, version: str | None = None) -> Reference:
    return parse_reference(model if version is None else f"{model}@{version}")


def _read(
    parameters: dict[str, str], query: bytes, headers: dict[bytes, bytes]
) -> tuple[Reference, Inference]:
    if query:
        read_query(Options, query)
    declared = headers.get(_LENGTH_HEADER)
    if declared is not None and not (declared.isdigit() and len(declared) < 20):
        raise Invalid("invalid_header", "Inference-Header-Content-Length is not a length.")
    json_length = None if declared is None else int(declared)
    # Clients send any Content-Type or none. What counts is whether the body is quick to read.
    mostly_binary = json_length and json_length <= _SHORT_JSON_BYTES
    headers[b"content-type"] = (NPY if mostly_binary else JSON).encode()
    reference = reference_in(**parameters)
    return reference, Inference(json_length, pinned=isinstance(reference.target, int))


def _word(_task: Inference, result: Answer, _headers: dict[bytes, bytes]) -> Wording:
    if length := result.envelope[JSON_LENGTH]:
        return Wording(b"application/octet-stream", [(_LENGTH_HEADER, str(length).encode())])
    return JSON_REPLY


INFERENCE_DOORS = [Door("POST", f"{path}/infer", RowsHandler(_read, _word)) for path in MODEL_PATHS]
