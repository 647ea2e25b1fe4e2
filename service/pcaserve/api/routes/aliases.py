"""Routes that move and delete aliases."""

from typing import Annotated

import orjson
from fastapi import APIRouter, Depends, Response

from pcaserve.api.context import ModelName, TheExchange, TheService, documented_path, json_reply
from pcaserve.api.exchange import Exchange
from pcaserve.api.reference.documentation import documented, schema_of
from pcaserve.errors import Invalid, Malformed
from pcaserve.operations.options import parse_options
from pcaserve.operations.references import ALIAS_PATTERN, check_alias
from pcaserve.operations.registry.management import Alias, AliasMove

router = APIRouter(tags=["aliases"])

_PATH = "/v1/models/{name}/aliases/{alias}"
_BODY = {"application/json": {"schema": schema_of(AliasMove), "example": {"version": 1}}}
_MAX_BODY_BYTES = 4096
_SHAPE = 'Send an object such as {"version": 3}.'


async def _alias(
    alias: Annotated[str, documented_path("Not `latest`.", f"^{ALIAS_PATTERN}$", "production")],
) -> str:
    return check_alias(alias)


_AliasName = Annotated[str, Depends(_alias)]


@router.put(_PATH, **documented({200: Alias}, body=_BODY, errors=(409,)))
async def set_alias(
    name: ModelName, alias: _AliasName, exchange: TheExchange, service: TheService
) -> Response:
    """Point the alias at a version. Once this has answered, every replica serves that version."""
    return json_reply(await service.registry.set_alias(name, alias, await _read_move(exchange)))


@router.delete(_PATH, **documented({204: None}))
async def delete_alias(name: ModelName, alias: _AliasName, service: TheService) -> None:
    """Remove the alias. The version stays."""
    await service.registry.delete_alias(name, alias)


async def _read_move(exchange: Exchange) -> AliasMove:
    content = b"".join([chunk async for chunk in exchange.incoming(_MAX_BODY_BYTES).chunks])
    try:
        document = orjson.loads(content)
    except orjson.JSONDecodeError:
        raise Malformed("malformed_body", f"The body is not JSON. {_SHAPE}") from None
    if not isinstance(document, dict):
        raise Invalid("invalid_option", f"The body is not an object. {_SHAPE}")
    return parse_options(AliasMove, document)
