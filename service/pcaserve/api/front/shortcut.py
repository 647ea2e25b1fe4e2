"""Answers a small scoring request inside the parser's callback, with no task and no ASGI.

Those two cost more than reading, scoring and writing a row. The shortcut calls the same guard,
door and scorer as the gateway, and takes only the case in which all goes well: whatever has to
wait, or fails, is left untouched for the gateway, which alone words errors and writes logs.
"""

from dataclasses import dataclass
from functools import lru_cache
from time import perf_counter
from typing import NamedTuple
from urllib.parse import unquote

from pcaserve.api.doors.answering import STATE_HEADER, RowsHandler
from pcaserve.api.exchange import Headers
from pcaserve.api.gateway import Gateway
from pcaserve.errors import ServiceError
from pcaserve.formats.body import Body
from pcaserve.operations.metrics import count_request
from pcaserve.operations.scoring.scorer import MAX_LOOP_BYTES
from pcaserve.operations.service import Service

# Bodies wait in memory until they are whole, so only a few of them may be large.
_SMALL_BYTES = 64 << 10
_MANY_WAITING = 32
_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: %b\r\ncontent-length: %d\r\nx-request-id: %b\r\n%b\r\n"


class _Route(NamedTuple):
    path: str
    handler: RowsHandler
    parameters: dict[str, str]
    query: bytes


@dataclass(slots=True)
class Claim:
    route: _Route
    headers: dict[bytes, bytes]
    length: int
    started: float
    too_heavy: bool = False  # for the event loop, so the gateway need not try it there again


class Shortcut:
    def __init__(self, gateway: Gateway, service: Service) -> None:
        # The connections whose request is claimed, while its body arrives.
        self.waiting: set[object] = set()
        self._gateway = gateway
        self._service = service
        self._max_bytes = min(MAX_LOOP_BYTES, service.settings.max_body_bytes)
        self._route = lru_cache(maxsize=4096)(self._find)

    def claim(self, url: bytes, header_list: Headers) -> Claim | None:
        """Look at a POST's head, and say whether to collect its body for `answer`."""
        started, route, headers = perf_counter(), self._route(url), dict(header_list)
        if not route or b"expect" in headers or b"content-encoding" in headers:
            return None
        largest = self._max_bytes if len(self.waiting) < _MANY_WAITING else _SMALL_BYTES
        length = int(headers.get(b"content-length", 0))
        if not 0 < length <= min(largest, self._max_bytes):
            return None
        try:
            self._gateway.guard.check(headers, "read")
        except ServiceError:
            return None
        return Claim(route, headers, length, started)

    def answer(self, claim: Claim, content: bytes, usual_headers: Headers) -> list[bytes] | None:
        """The whole HTTP reply, or None where the gateway must take the request after all."""
        (path, handler, parameters, query), headers = claim.route, claim.headers
        try:
            reference, task = handler.read(parameters, query, headers)
            served = self._service.catalog.peek(reference)
            body = Body(content, headers.get(b"content-type", b"").decode("latin-1"))
            state = headers[STATE_HEADER].decode("latin-1") if STATE_HEADER in headers else None
            result = served and self._service.scorer.answer_at_once(served, task, body, state)
        except Exception:
            return None
        if not result or not isinstance(result.content, bytes):
            claim.too_heavy = served is not None
            return None
        content_type, own_headers = handler.word(task, result, headers)
        lines = b"".join([b"%b: %b\r\n" % header for header in usual_headers + own_headers])
        head = _HEAD % (content_type, len(result.content), self._gateway.request_id(headers), lines)
        count_request(path, "POST", 200, perf_counter() - claim.started)
        return [head, result.content]

    def _find(self, url: bytes) -> _Route | None:
        path, _, query = url.partition(b"?")
        door, parameters, _ = self._gateway.match("POST", unquote(path.decode("latin-1")))
        if door and isinstance(door.handler, RowsHandler) and b"#" not in url:
            return _Route(door.path, door.handler, parameters, query)
        return None
