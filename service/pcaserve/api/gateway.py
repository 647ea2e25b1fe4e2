"""The front of the service: what every request gets, and the choice of its door.

The scoring routes skip FastAPI, whose routing and dependency solving cost several times what one
row does. Keys, request ids, errors, metrics and logs live here, so both kinds of route share them.
"""

import itertools
import logging
import re
import secrets
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from http import HTTPMethod
from time import perf_counter
from typing import NamedTuple

from starlette.routing import compile_path
from starlette.types import ASGIApp, Receive, Scope, Send

from pcaserve.api.exchange import OVERLOADED, Exchange, WrongMethod
from pcaserve.api.guard import Access, Guard, access_needed
from pcaserve.api.logs import REQUEST_ID
from pcaserve.errors import NotFound, Unavailable
from pcaserve.operations.metrics import count_request
from pcaserve.settings import Settings

logger = logging.getLogger("pcaserve.requests")

WEBSOCKET = "WEBSOCKET"
_KNOWN_METHODS = frozenset((*HTTPMethod.__members__, WEBSOCKET))
_SAFE_REQUEST_ID = re.compile(rb"[\w.:=/+-]{1,128}")
_UNLOGGED_ROUTES = frozenset(("/healthz", "/readyz", "/metrics"))

Handler = Callable[[Exchange, dict[str, str]], Awaitable[None]]


@dataclass(frozen=True)
class Door:
    """A scoring route. A read key may use it."""

    method: str
    path: str
    handler: Handler


class Match(NamedTuple):
    door: Door | None
    parameters: dict[str, str]
    access: Access


class Gateway:
    def __init__(self, settings: Settings, doors: Sequence[Door], framework: ASGIApp) -> None:
        self.guard = Guard(settings)
        self._doors = [(compile_path(door.path)[0], door) for door in doors]
        self._framework = framework
        self._log_scoring = settings.log_scoring
        self._id_format = secrets.token_hex(6).encode() + b"-%x"
        self._numbers = itertools.count(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._framework(scope, receive, send)

        started = perf_counter()
        exchange = scope["exchange"] = Exchange(scope, receive, send)
        exchange.id = self.request_id(exchange.headers)
        method = scope.get("method", WEBSOCKET)
        door, parameters, access = self.match(method, scope["path"])
        try:
            self.guard.check(exchange.headers, access)
            if scope.get(OVERLOADED) and access != "public":
                raise Unavailable("overloaded", "Too many requests are in progress. Retry shortly.")
            if door is None:
                await self._pass_to_framework(exchange)
            elif door.method == method:
                await door.handler(exchange, parameters)
            else:
                raise WrongMethod([door.method])
        except Exception as error:
            await exchange.fail(error)
        finally:
            self._record(exchange, method, door, perf_counter() - started)
            # Without this the two keep each other, and a large body, until a full collection.
            del scope["exchange"]
        return None

    def request_id(self, headers: dict[bytes, bytes]) -> bytes:
        given = headers.get(b"x-request-id")
        if given and _SAFE_REQUEST_ID.fullmatch(given):
            return given
        return self._id_format % next(self._numbers)

    def match(self, method: str, path: str) -> Match:
        for pattern, door in self._doors:
            if found := pattern.match(path):
                return Match(door, found.groupdict(), "read")
        return Match(None, {}, access_needed(method, path))

    async def _pass_to_framework(self, exchange: Exchange) -> None:
        if exchange.scope["type"] != "http":
            raise NotFound("route_not_found", "The WebSocket route is /v1/models/{ref}/stream.")
        REQUEST_ID.set(exchange.id.decode())
        await self._framework(exchange.scope, exchange.receive, exchange.send)

    def _record(self, exchange: Exchange, method: str, door: Door | None, seconds: float) -> None:
        status = exchange.status
        route = door.path if door else getattr(exchange.scope.get("route"), "path", "unmatched")
        method = method if method in _KNOWN_METHODS else "OTHER"
        exchange.scope["outcome"] = (method, route, status, exchange.id)
        count_request(route, method, status, seconds)
        if status == 200 and (not self._log_scoring if door else route in _UNLOGGED_ROUTES):
            return
        fields = {
            "request_id": exchange.id.decode(),
            "method": method,
            "path": exchange.scope["path"][:256],
            "status": status,
            "milliseconds": round(seconds * 1000, 2),
        }
        if exchange.code:
            fields["code"] = exchange.code
        logger.log(logging.ERROR if status >= 500 else logging.INFO, "request", extra=fields)
