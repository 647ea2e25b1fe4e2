"""The FastAPI application behind the gateway."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from functools import cache
from typing import Any

from fastapi import FastAPI, Request
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from pcaserve.api.exchange import WrongMethod
from pcaserve.api.reference.openapi import openapi_document
from pcaserve.api.routes import ROUTES
from pcaserve.errors import NotFound

Lifespan = Callable[[FastAPI], AbstractAsyncContextManager[Mapping[str, Any]]]


def create_framework(lifespan: Lifespan, pages: Sequence[BaseRoute] = ()) -> FastAPI:
    framework = FastAPIOffline(
        title="pcaserve",
        routes=[*ROUTES, *pages],
        lifespan=lifespan,
        redoc_url=None,
        static_url="/static/docs",
        redirect_slashes=False,
        # The badge would send the document's address to swagger.io.
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"tracing": False, "metrics": False, "logs": False},
        exception_handlers={HTTPException: _no_route},
    )
    framework.add_middleware(_problems)
    framework.openapi = cache(lambda: openapi_document(ROUTES))  # type: ignore[method-assign]
    return framework


async def _no_route(request: Request, error: Any) -> Any:
    path = request.scope["path"]
    matching = [route for route in ROUTES if route.path_regex.match(path)]
    if error.status_code == 405:
        raise WrongMethod(
            {method for route in matching for method in route.methods or ()} or {"GET"}
        )
    raise NotFound("route_not_found", "There is no such route. /docs lists the routes.")


def _problems(app: ASGIApp) -> ASGIApp:
    """Answer errors as the gateway does, before Starlette can answer with a page of its own."""

    async def answering_errors(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await app(scope, receive, send)
        except Exception as error:
            if scope["type"] == "lifespan":
                raise
            await scope["exchange"].fail(error)

    return answering_errors
