"""uvicorn's HTTP protocol, plus the protections that only the connection itself can give."""

import asyncio
from typing import Any, NamedTuple

import orjson
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from pcaserve.api.exchange import PROBLEM_TYPE
from pcaserve.errors import HeadersTooLarge, Malformed, ServiceError, TimedOut
from pcaserve.settings import Settings

# Keys that this protocol adds to a request's scope.
OVERLOADED = "pcaserve.overloaded"
DRAINING = "pcaserve.draining"

MAX_HEAD_BYTES = 256 << 10
MIN_BYTES_PER_SECOND = 100


class _Snapshot(NamedTuple):
    requests: int
    received: int
    unsent: int
    waiting: bool


class GuardedConnection(HttpToolsProtocol):
    """Ends connections that stall, bounds the headers, and marks requests that come in a flood."""

    def __init__(self, *args: Any, app_state: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(*args, app_state=app_state, **kwargs)  # type: ignore[misc]
        self._settings: Settings = app_state["service"].settings
        self._received = 0
        self._head_bytes = 0
        self._requests = 0
        self._last_seen = _Snapshot(0, 0, 0, waiting=False)
        self._watch: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch = self.loop.call_later(self._settings.slow_client_seconds, self._check_progress)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_watching()
        super().connection_lost(exc)

    def handle_websocket_upgrade(self) -> None:
        self._stop_watching()
        super().handle_websocket_upgrade()

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        super().data_received(data)
        if self._reading_head():
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES:
                limit = f"{MAX_HEAD_BYTES:,} bytes"
                self._refuse(HeadersTooLarge("headers_too_large", f"The headers are past {limit}."))

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        self._requests += 1
        # Counted on arrival: by the time a request runs, those ahead of it have already left.
        if len(self.tasks) >= self._settings.max_requests:
            self.scope[OVERLOADED] = True  # type: ignore[literal-required]
        if self.server_state.lame_duck:
            self.scope[DRAINING] = True  # type: ignore[literal-required]
        super().on_headers_complete()

    def send_400_response(self, msg: str) -> None:
        self._refuse(Malformed("invalid_http", "This is not valid HTTP. Percent-encode the URL."))

    def _reading_head(self) -> bool:
        return self.scope is not None and "method" not in self.scope

    def _check_progress(self) -> None:
        """One timer for the connection, as one for each request would slow single rows."""
        seconds = self._settings.slow_client_seconds
        before, now = self._last_seen, self._look()
        if now.requests == before.requests:
            if now.unsent and now.unsent == before.unsent:
                self.transport.abort()
                return
            # Headers get one period in all; a body may take as long as it keeps moving.
            moving = now.received - before.received >= MIN_BYTES_PER_SECOND * seconds
            if now.waiting and before.waiting and (self._reading_head() or not moving):
                self._refuse(TimedOut("client_too_slow", f"The request stalled for {seconds:g} s."))
                return
        self._last_seen = now
        self._watch = self.loop.call_later(seconds, self._check_progress)

    def _look(self) -> _Snapshot:
        cycle, unsent = self.cycle, self.transport.get_write_buffer_size()
        if unsent and cycle:
            unsent += cycle.expected_content_length
        # uvicorn's own keep-alive timer runs only from a reply until the next byte.
        finished = cycle is None or cycle.response_complete
        waiting = self.timeout_keep_alive_task is None if finished else cycle.more_body
        return _Snapshot(
            self._requests, self._received, unsent, waiting and not self.flow.read_paused
        )

    def _refuse(self, error: ServiceError) -> None:
        if self.cycle is None or not self.cycle.response_started or self._reading_head():
            body = orjson.dumps(error.problem())
            head = b"content-type: %s\r\ncontent-length: %d\r\nconnection: close\r\n\r\n"
            self.transport.write(
                STATUS_LINE[error.status] + head % (PROBLEM_TYPE.encode(), len(body)) + body
            )
        self.transport.close()

    def _stop_watching(self) -> None:
        if self._watch:
            self._watch.cancel()
