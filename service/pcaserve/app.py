"""Wires the service to its HTTP front."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from starlette.types import ASGIApp

from pcaserve.api.doors.inference import INFERENCE_DOORS
from pcaserve.api.doors.scoring import scoring_doors
from pcaserve.api.doors.stream import STREAM_DOOR
from pcaserve.api.framework import create_framework
from pcaserve.api.front.shortcut import Shortcut
from pcaserve.api.gateway import Gateway
from pcaserve.api.tracing import traced, tracing_is_configured
from pcaserve.dashboard.routes import dashboard_routes
from pcaserve.operations.service import running_service
from pcaserve.settings import Settings


def create_app(settings: Settings) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(_framework: FastAPI) -> AsyncIterator[dict[str, object]]:
        async with running_service(settings) as service:
            shortcut = Shortcut(gateway, service)
            # The shortcut leaves no span and no log line.
            watched = tracing_is_configured() or settings.log_scoring
            yield {"service": service, "shortcut": shortcut, "use_shortcut": not watched}

    doors = [*scoring_doors(), *INFERENCE_DOORS, STREAM_DOOR]
    gateway = Gateway(settings, doors, create_framework(lifespan, pages=dashboard_routes()))
    return traced(gateway) if tracing_is_configured() else gateway
