"""Routes for load balancers and Prometheus."""

import asyncio
from importlib.metadata import version
from importlib.util import find_spec
from typing import Literal

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel, Field

from pcaserve.api.context import TheExchange, TheService, json_reply
from pcaserve.api.exchange import DRAINING
from pcaserve.api.reference.documentation import documented
from pcaserve.errors import Unavailable
from pcaserve.operations import metrics

router = APIRouter(tags=["operations"])

_EXTRAS = {"maps": "umap", "onnx": "onnx"}
_TEXT = {
    "content": {"text/plain": {"schema": {"type": "string"}, "example": "pcaserve_fits_total 3"}}
}


class Health(BaseModel):
    status: Literal["ok", "degraded"] = Field(
        description="`degraded`: the database is out of reach, and loaded models still score."
    )


class About(BaseModel):
    version: str
    extras: list[str] = Field(description="The optional features that are installed.")


@router.get("/v1", **documented({200: About}))
async def about() -> Response:
    """The release, and what it can do here."""
    installed = [extra for extra, module in _EXTRAS.items() if find_spec(module)]
    return json_reply(About(version=version("pcaserve"), extras=installed))


@router.get("/healthz", **documented({200: Health}))
async def liveness() -> Response:
    """Answers as long as the process does. It does not touch the database."""
    return json_reply(Health(status="ok"))


@router.get("/readyz", **documented({200: Health}))
async def readiness(exchange: TheExchange, service: TheService) -> Response:
    """Fails only before start-up has ended and while draining."""
    check_ready(exchange, service)
    return json_reply(Health(status="degraded" if service.directory.degraded else "ok"))


@router.get("/metrics", response_class=Response, **documented({200: _TEXT}))
async def scrape() -> Response:
    """All workers' metrics, in Prometheus's text format."""
    return Response(await asyncio.to_thread(metrics.exposition), media_type=CONTENT_TYPE_LATEST)


def check_ready(exchange: TheExchange, service: TheService) -> None:
    if exchange.scope.get(DRAINING):
        raise Unavailable("draining", "This replica is shutting down.")
    if not service.directory.loaded:
        raise Unavailable("starting", "This replica has not reached its database yet.")
