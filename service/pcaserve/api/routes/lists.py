"""Paged lists of models, versions and history."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar
from urllib.parse import urlencode

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from pcaserve.api.context import ModelName, TheExchange, TheService, json_reply
from pcaserve.api.exchange import Exchange
from pcaserve.api.reference.documentation import documented
from pcaserve.operations.description import Description
from pcaserve.operations.options import Options
from pcaserve.operations.references import MAX_VERSION
from pcaserve.operations.registry.management import DamagedVersion, ModelEntry
from pcaserve.store.records import Event

router = APIRouter(tags=["models"])

Item = TypeVar("Item")


class _Paging(Options):
    limit: int = Field(100, ge=1, le=1000, description="The most items on a page.")


class _ByName(_Paging):
    after: str = Field("", description="Start after this name.")


class _ByVersion(_Paging):
    after: int = Field(0, ge=0, le=MAX_VERSION, description="Start after this version.")


class _ByTick(_Paging):
    after: int = Field(0, ge=0, le=2**53, description="Start after this tick.")


class _Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The path of the next page; `null` on the last.")


class ModelPage(_Page[ModelEntry]):
    pass


class VersionPage(_Page[Description | DamagedVersion]):
    pass


class HistoryPage(_Page[Event]):
    pass


@router.get("/v1/models", **documented({200: ModelPage}, _ByName))
async def list_models(exchange: TheExchange, service: TheService) -> Response:
    """The models, by name."""
    paging = exchange.options(_ByName)
    found = await service.registry.list_models(paging.after, paging.limit + 1)
    return _page(ModelPage, found, lambda entry: entry.model, paging, exchange)


@router.get("/v1/models/{name}/versions", **documented({200: VersionPage}, _ByVersion))
async def list_versions(name: ModelName, exchange: TheExchange, service: TheService) -> Response:
    """The model's versions, oldest first."""
    paging = exchange.options(_ByVersion)
    found = await service.registry.list_versions(name, paging.after, paging.limit + 1)
    return _page(VersionPage, found, lambda entry: entry.version, paging, exchange)


@router.get("/v1/models/{name}/history", **documented({200: HistoryPage}, _ByTick))
async def history(name: ModelName, exchange: TheExchange, service: TheService) -> Response:
    """Fits, alias moves and deletions, oldest first."""
    paging = exchange.options(_ByTick)
    found = await service.registry.list_events(name, paging.after, paging.limit + 1)
    return _page(HistoryPage, found, lambda event: event.tick, paging, exchange)


def _page(
    page: type[_Page[Item]],
    found: Sequence[Item],
    position: Callable[[Item], int | str],
    paging: _Paging,
    exchange: Exchange,
) -> Response:
    """`found` holds one item more than the limit where there is a next page."""
    items, following = list(found[: paging.limit]), None
    if len(found) > paging.limit:
        query = urlencode({"after": position(items[-1]), "limit": paging.limit})
        following = f"{exchange.scope['path']}?{query}"
    return json_reply(page(items=items, next=following))
