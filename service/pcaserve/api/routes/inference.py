"""The Open Inference Protocol's health and metadata routes."""

from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from pcaserve.api.context import REFERENCE_HELP, TheExchange, TheService, json_reply
from pcaserve.api.doors.inference import MODEL_PATHS, reference_in
from pcaserve.api.reference.documentation import documented
from pcaserve.api.routes.health import check_ready
from pcaserve.operations.registry.served import Served
from pcaserve.operations.scoring.inference import outputs_of

router = APIRouter(tags=["inference protocol"])

_PATH_PARAMETERS = {
    "model": (REFERENCE_HELP, "pump"),
    "version": ("A version's number, or an alias.", "1"),
}


class ServerHealth(BaseModel):
    live: bool = True
    ready: bool


class ServerMetadata(BaseModel):
    name: str = "pcaserve"
    version: str
    extensions: list[str] = ["binary_tensor_data"]


class ModelHealth(BaseModel):
    name: str
    ready: bool = True


class TensorMetadata(BaseModel):
    name: str
    datatype: str
    shape: list[int] = Field(description="-1 stands for the number of rows.")


class ModelMetadata(BaseModel):
    name: str
    versions: list[str]
    platform: str = "pcaserve"
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


@router.get("/v2", **documented({200: ServerMetadata}))
async def server_metadata() -> Response:
    """The server's name, release and protocol extensions."""
    return json_reply(ServerMetadata(version=version("pcaserve")))


@router.get("/v2/health/live", **documented({200: ServerHealth}))
async def server_live(service: TheService) -> Response:
    """As `/healthz`."""
    return json_reply(ServerHealth(ready=service.directory.loaded))


@router.get("/v2/health/ready", **documented({200: ServerHealth}))
async def server_ready(exchange: TheExchange, service: TheService) -> Response:
    """As `/readyz`."""
    check_ready(exchange, service)
    return json_reply(ServerHealth(ready=True))


async def model_ready(exchange: TheExchange, service: TheService) -> Response:
    """Loads the version, and answers 200 if it can score."""
    return json_reply(ModelHealth(name=(await _open(exchange, service)).record.model))


async def model_metadata(exchange: TheExchange, service: TheService) -> Response:
    """The version's input and outputs."""
    served = await _open(exchange, service)
    targets = await service.directory.targets_of(served.record.model)
    metadata = ModelMetadata(
        name=served.record.model,
        versions=[str(number) for number in sorted(targets.versions)],
        inputs=[TensorMetadata(name="rows", datatype="FP64", shape=[-1, served.layout.width])],
        outputs=[
            TensorMetadata(name=name, datatype=datatype, shape=shape)
            for name, (datatype, shape) in outputs_of(served).items()
        ],
    )
    return json_reply(metadata)


async def _open(exchange: TheExchange, service: TheService) -> Served:
    return await service.catalog.open(reference_in(**exchange.scope["path_params"]))


def for_model_path(path: str, name: str, description: dict[str, Any]) -> dict[str, Any]:
    """Each model route exists with and without a version, so its parameters come from its path."""
    description["openapi_extra"]["parameters"] += [
        {
            "name": parameter,
            "in": "path",
            "required": True,
            "description": meaning,
            "schema": {"type": "string", "examples": [example]},
        }
        for parameter, (meaning, example) in _PATH_PARAMETERS.items()
        if f"{{{parameter}}}" in path
    ]
    return description | {"name": f"{name}_of_version" if "{version}" in path else name}


for _path in MODEL_PATHS:
    for _suffix, _handler, _reply in (
        ("", model_metadata, ModelMetadata),
        ("/ready", model_ready, ModelHealth),
    ):
        _description = for_model_path(_path, _handler.__name__, documented({200: _reply}))
        router.get(_path + _suffix, **_description)(_handler)
