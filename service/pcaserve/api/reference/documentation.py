"""How routes describe themselves in the OpenAPI document.

Handlers read their own options and bodies, so FastAPI cannot infer either from their signatures.
"""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import Depends
from pydantic import BaseModel

from pcaserve.api.context import TheExchange
from pcaserve.api.exchange import PROBLEM_TYPE
from pcaserve.api.reference.schemas import Table
from pcaserve.formats.media import FORMATS
from pcaserve.operations.options import Options

Json = dict[str, Any]

BINARY = {"schema": {"type": "string", "format": "binary"}}
BODY_ERRORS = (400, 408, 413, 415)
_COMMON_ERRORS = (401, 403, 404, 422, 429, 500, 503)
_COLUMNS = ["flow", "pressure", "current"]
_ROWS = [[50.2, 4.01, 12.4], [47.9, 3.83, 11.9], [52.6, 4.22, 12.8], [49.1, 3.9, 12.3]]


def documented(
    replies: Mapping[int, Any],
    options: type[Options] = Options,
    body: Json | None = None,
    headers: Mapping[str, str] | None = None,
    errors: tuple[int, ...] = (),
) -> Json:
    """Arguments for a route's decorator. A reply is a class, a ready response object, or None."""
    extra: Json = {"parameters": _query_parameters(options) + _header_parameters(headers or {})}
    if body:
        extra["requestBody"] = {"required": True, "content": body}
    statuses = sorted({*_COMMON_ERRORS, *errors, *(BODY_ERRORS if body else ())})
    return {
        "status_code": next(iter(replies)),
        "responses": {status: _response(status, reply) for status, reply in replies.items()}
        | {status: _problem(status) for status in statuses},
        "response_model": None,
        "openapi_extra": extra,
        # A route with options reads them itself; one without must still refuse a stray one.
        "dependencies": [Depends(_refuse_options)] if options is Options else [],
    }


def schema_of(model: type[BaseModel]) -> Json:
    return {"$ref": f"#/components/schemas/{model.__name__}"}


def table_body(document: type[Table] = Table) -> Json:
    """A request body of rows, in every format that is read."""
    records = [dict(zip(_COLUMNS, row, strict=True)) for row in _ROWS]
    csv = "\n".join([",".join(_COLUMNS), *(",".join(map(str, row)) for row in _ROWS)])
    parts = {"file": BINARY["schema"]} | (
        {"state": {"type": "string"}} if "state" in document.model_fields else {}
    )
    described: Json = {
        "application/json": {
            "schema": schema_of(document),
            "examples": {
                "lists": {"value": {"columns": _COLUMNS, "rows": _ROWS}},
                "records": {"value": {"rows": records}},
            },
        },
        "text/csv": {"schema": {"type": "string"}, "example": csv},
        "multipart/form-data": {
            "schema": {"type": "object", "properties": parts, "required": ["file"]}
        },
    }
    return described | {each: BINARY for each in FORMATS if each not in described}


async def _refuse_options(exchange: TheExchange) -> None:
    exchange.options(Options)


def _query_parameters(options: type[Options]) -> list[Json]:
    parameters = []
    for name, schema in options.model_json_schema()["properties"].items():
        description = schema.pop("description")
        del schema["title"]
        if schema.get("default", "") is None:
            # A query string has no null: an option that may be unset is simply left out.
            schema = next(each for each in schema["anyOf"] if each.get("type") != "null")
        parameters.append(
            {"name": name, "in": "query", "description": description, "schema": schema}
        )
    return parameters


def _header_parameters(headers: Mapping[str, str]) -> list[Json]:
    return [
        {"name": name, "in": "header", "description": description, "schema": {"type": "string"}}
        for name, description in headers.items()
    ]


def _response(status: int, reply: Any) -> Json:
    described = {"description": HTTPStatus(status).phrase}
    return described | (reply if isinstance(reply, dict) else {"model": reply} if reply else {})


def _problem(status: int) -> Json:
    schema = {"$ref": "#/components/schemas/Problem"}
    return {"description": HTTPStatus(status).phrase, "content": {PROBLEM_TYPE: {"schema": schema}}}
