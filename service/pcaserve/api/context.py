"""What a FastAPI handler is given, and how it answers."""

from typing import Annotated

from fastapi import Depends, Path, Request, Response
from pydantic import BaseModel

from pcaserve.api.exchange import Exchange
from pcaserve.operations import references
from pcaserve.operations.references import ALIAS_PATTERN, NAME_PATTERN, VERSION_PATTERN, Reference
from pcaserve.operations.registry.served import Served
from pcaserve.operations.service import Service

REFERENCE_PATTERN = f"^{NAME_PATTERN}(@({VERSION_PATTERN}|{ALIAS_PATTERN}))?$"
REFERENCE_HELP = "`pump`, `pump@3`, `pump@production` or `pump@latest`."


def documented_path(description: str, pattern: str, example: str) -> object:
    """The pattern is only documented here: the operations check it, with a better message."""
    return Path(description=description, examples=[example], json_schema_extra={"pattern": pattern})


async def _service(request: Request) -> Service:
    service: Service = request.state.service
    return service


async def _exchange(request: Request) -> Exchange:
    exchange: Exchange = request.scope["exchange"]
    return exchange


async def _name(
    name: Annotated[str, documented_path("The model's name.", f"^{NAME_PATTERN}$", "pump")],
) -> str:
    return references.check_name(name)


async def _reference(
    ref: Annotated[str, documented_path(REFERENCE_HELP, REFERENCE_PATTERN, "pump")],
) -> Reference:
    return references.parse_reference(ref)


TheService = Annotated[Service, Depends(_service)]
TheExchange = Annotated[Exchange, Depends(_exchange)]
ModelName = Annotated[str, Depends(_name)]
ModelReference = Annotated[Reference, Depends(_reference)]


def version_headers(served: Served) -> dict[str, str]:
    """Which version a reply is about, where its body has no room to say so."""
    return {f"Pcaserve-{name.title()}": str(value) for name, value in served.identity.items()}


def json_reply(
    content: BaseModel | bytes, status: int = 200, headers: dict[str, str] | None = None
) -> Response:
    body = content if isinstance(content, bytes) else content.model_dump_json()
    return Response(body, status, headers, media_type="application/json")
