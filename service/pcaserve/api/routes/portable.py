"""Routes that carry a version out of the service and into it."""

from functools import partial
from typing import Literal

from fastapi import APIRouter, Response
from pydantic import Field

from pcaserve.api.context import ModelName, ModelReference, TheExchange, TheService, version_headers
from pcaserve.api.reference.documentation import BINARY, documented, schema_of
from pcaserve.api.routes.fits import VERSION_HEADERS, carry_out
from pcaserve.api.routes.jobs import Job
from pcaserve.operations.description import Description
from pcaserve.operations.options import Notes, Options
from pcaserve.operations.portable.foreign import ForeignPca
from pcaserve.operations.references import Reference
from pcaserve.operations.runtime.worker_process import Deferred
from pcaserve.operations.training.plans import Plan

router = APIRouter(tags=["portable models"])

_FILE = "application/octet-stream"
_IMPORT_BODY = {
    _FILE: BINARY,
    "multipart/form-data": {
        "schema": {"type": "object", "properties": {"file": BINARY["schema"]}, "required": ["file"]}
    },
    "application/json": {
        "schema": schema_of(ForeignPca),
        "example": {
            "columns": ["flow", "pressure"],
            "mean": [50.0, 4.0],
            "scale": [2.5, 0.2],
            "components": [[0.6, 0.8]],
            "explained_variance": [1.9],
            "total_variance": 2.0,
            "noise_variance": 0.1,
            "n_samples": 500,
        },
    },
}


class _ExportOptions(Options):
    format: Literal["pcaserve", "onnx"] = Field(
        "pcaserve", description="A file for `import`, or an ONNX graph that scores on its own."
    )


@router.get(
    "/v1/models/{ref}/export",
    response_class=Response,
    **documented({200: {"content": {_FILE: BINARY}}}, _ExportOptions, errors=(501,)),
)
async def export(reference: ModelReference, exchange: TheExchange, service: TheService) -> Response:
    """The version as one file. It needs a write key, as it holds a sample of the training rows."""
    suffix = exchange.options(_ExportOptions).format
    served, content = await service.export(reference, as_onnx=suffix == "onnx")
    file_name = f"{served.record.model}-{served.record.version}.{suffix}"
    headers = version_headers(served) | {
        "Content-Disposition": f'attachment; filename="{file_name}"'
    }
    return Response(content, headers=headers, media_type=_FILE)


@router.post(
    "/v1/models/{name}/import",
    **documented({201: Description, 202: Job}, Notes, _IMPORT_BODY, VERSION_HEADERS, (409,)),
)
async def import_version(name: ModelName, exchange: TheExchange, service: TheService) -> Response:
    """Register an exported file, or the arrays of a PCA fitted elsewhere, as the next version."""
    notes = exchange.options(Notes)
    make = partial(Deferred("pcaserve.operations.portable.importing", "adopt"), notes)
    return await carry_out(Plan(Reference(name, None), "import", notes, make), exchange, service)
