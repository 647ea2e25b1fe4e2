"""The OpenAPI document: FastAPI's routes and the scoring doors, in one."""

from collections.abc import Sequence
from importlib.metadata import version

from fastapi import APIRouter
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette.routing import BaseRoute

from pcaserve.api.context import ModelReference
from pcaserve.api.doors.inference import MODEL_PATHS
from pcaserve.api.doors.scoring import OPTIONS
from pcaserve.api.guard import access_needed
from pcaserve.api.reference import schemas
from pcaserve.api.reference.documentation import BINARY, Json, documented, schema_of, table_body
from pcaserve.api.reference.examples import EXAMPLES
from pcaserve.api.routes.inference import TensorMetadata, for_model_path
from pcaserve.formats.media import ARROW, CSV, NPY
from pcaserve.formats.readers.tensors import InferenceRequest
from pcaserve.operations.portable.foreign import ForeignPca
from pcaserve.operations.registry.management import AliasMove
from pcaserve.operations.scoring.tasks import Operation

_SUMMARY = """\
Fit PCA from an uploaded matrix, keep versions of it, and score new rows.

The body is the data, and options go in the query string. The WebSocket at
`/v1/models/{ref}/stream` takes one `score` body a message and answers each with one `score` reply.
"""
_SCORING: dict[Operation, tuple[str, type[BaseModel]]] = {
    "score": ("Flag anomalous rows", schemas.ScoreReply),
    "project": ("Project rows onto the components", schemas.ProjectReply),
    "inverse": ("Turn scores back into rows", schemas.RowsReply),
    "reconstruct": ("Rebuild rows from their scores, filling gaps", schemas.RowsReply),
}


class InferenceError(BaseModel):
    error: str


class OutputTensor(TensorMetadata):
    data: list[float | bool]


class InferenceResponse(BaseModel):
    model_name: str
    model_version: str
    id: str
    parameters: dict[str, str | bool | int]
    outputs: list[OutputTensor]


# Named by `$ref` alone, so FastAPI does not find them.
_REFERENCED = (
    schemas.Problem,
    schemas.Table,
    schemas.SeriesTable,
    AliasMove,
    ForeignPca,
    InferenceRequest,
    InferenceError,
)


def openapi_document(routes: Sequence[BaseRoute]) -> Json:
    document = get_openapi(
        title="pcaserve",
        version=version("pcaserve"),
        description=_SUMMARY,
        routes=[*_scoring_routes().routes, *routes, *_inference_routes().routes],
    )
    _, referenced = models_json_schema(
        [(model, "validation") for model in _REFERENCED],
        ref_template="#/components/schemas/{model}",
    )
    components = document["components"]
    components["schemas"] = dict(sorted((components["schemas"] | referenced["$defs"]).items()))
    for name, example in EXAMPLES.items():
        components["schemas"][name]["examples"] = [example]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            operation["operationId"] = operation["operationId"].partition("_" + path.split("/")[1])[
                0
            ]
            if path.startswith("/v2"):
                _use_protocol_errors(operation["responses"])
            if access_needed(method.upper(), path) != "public":
                # The empty choice stands for a service that runs without keys.
                operation["security"] = [{"key": []}, {}]
    return document


def _scoring_routes() -> APIRouter:
    """Stand-ins that describe the scoring doors, which the gateway serves itself."""

    def signature(reference: ModelReference) -> None:
        pass

    router = APIRouter(tags=["scoring"])
    for name, (summary, reply) in _SCORING.items():
        stateful = name == "score"
        other_types = dict.fromkeys((CSV, ARROW, NPY), BINARY)
        description = documented(
            {200: {"model": reply, "content": other_types}},
            OPTIONS[name],
            table_body(schemas.SeriesTable if stateful else schemas.Table),
            headers={"Pcaserve-State": "`state`, for bodies with no room for it."}
            if stateful
            else {},
            errors=(406,),
        )
        router.post(
            f"/v1/models/{{ref}}/{name}", summary=summary, operation_id=name, **description
        )(signature)
    return router


def _inference_routes() -> APIRouter:
    router = APIRouter(tags=["inference protocol"])
    binary = {"application/octet-stream": BINARY}
    as_json = {"schema": schema_of(InferenceRequest)}
    for path in MODEL_PATHS:
        description = documented(
            {200: {"model": InferenceResponse, "content": binary}},
            body={"application/json": as_json, **binary},
            headers={"Inference-Header-Content-Length": "The JSON's length, before binary data."},
        )
        router.post(f"{path}/infer", **for_model_path(path, "infer", description))(lambda: None)
    return router


def _use_protocol_errors(responses: Json) -> None:
    for status, response in responses.items():
        if int(status) >= 400:
            response["content"] = {"application/json": {"schema": schema_of(InferenceError)}}
