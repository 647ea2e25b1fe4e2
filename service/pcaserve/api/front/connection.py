"""uvicorn's HTTP protocol, plus what only the connection itself can do.

It relies on the attributes of uvicorn's class, which is why pyproject.toml pins that release.
"""

import asyncio
from typing import Any, NamedTuple

import orjson
from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from pcaserve.api.exchange import DRAINING, OVERLOADED, PROBLEM_TYPE, TOO_HEAVY
from pcaserve.api.front.intake import Intake
from pcaserve.api.front.shortcut import Claim, Shortcut
from pcaserve.errors import HeadersTooLarge, Malformed, ServiceError, TimedOut
from pcaserve.settings import Settings

MAX_HEAD_BYTES = 256 << 10
MIN_BYTES_PER_SECOND = 100
# A shorter rest of a body is copied in less time than it takes to change protocols.
_INTAKE_BYTES = 256 << 10


class _Snapshot(NamedTuple):
    requests: int
    received: int
    unsent: int
    waiting: bool


class Connection(HttpToolsProtocol):
    """Offers each request to the shortcut, marks floods, bounds headers and ends stalls."""

    def __init__(self, *, app_state: dict[str, Any], **rest: Any) -> None:
        super().__init__(app_state=app_state, **rest)
        self._settings: Settings = app_state["service"].settings
        self._shortcut: Shortcut = app_state["shortcut"]
        self._may_claim: bool = app_state["use_shortcut"]
        self._claim: Claim | None = None
        self._chunks: list[bytes] = []
        self._intake: Intake | None = None
        self._received = self._head_bytes = self._requests = 0
        self._reading_head = False
        self._last_seen = _Snapshot(0, 0, 0, waiting=False)
        self._watch: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch = self.loop.call_later(self._settings.slow_client_seconds, self._check_progress)

    def connection_lost(self, exc: Exception | None) -> None:
        self._drop_claim()
        self._stop_watching()
        super().connection_lost(exc)

    def handle_websocket_upgrade(self) -> None:
        self._stop_watching()
        super().handle_websocket_upgrade()

    def shutdown(self) -> None:
        if self._intake:  # the parser must see the rest of the body, and so what came meanwhile
            self._parse(self._end_intake()[sum(map(len, self._chunks)) :])
        self._hand_over()
        super().shutdown()

    def send_400_response(self, msg: str) -> None:
        self._refuse(Malformed("invalid_http", "This is not valid HTTP. Percent-encode the URL."))

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        requests = self._requests
        self._unset_keepalive_if_required()
        rest: bytes | None = data
        while rest:
            rest = self._parse(rest)
        if self._claim and self._requests > requests:
            self._consider_intake(self._claim.length)
        elif self._reading_head and self._requests == requests:
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES:
                limit = f"{MAX_HEAD_BYTES:,} bytes"
                self._refuse(HeadersTooLarge("headers_too_large", f"The headers are past {limit}."))

    def on_message_begin(self) -> None:
        """As uvicorn's, but the scope is left until it is known to be needed."""
        self.url, self.headers, self.expect_100_continue = b"", [], False
        self._reading_head, self._head_bytes = True, 0

    def on_headers_complete(self) -> None:
        self._reading_head = False
        if self._offers_other_protocol():
            return
        self._requests += 1
        # Counted on arrival: by the time a request runs, those ahead of it have already left.
        flooded = len(self.tasks) + len(self._shortcut.waiting) >= self._settings.max_requests
        if not flooded and self._suits_shortcut():
            self._claim = self._shortcut.claim(self.url, self.headers)
        if self._claim:
            self._shortcut.waiting.add(self)
        else:
            self._start_asgi(flooded)

    def on_body(self, body: bytes) -> None:
        if self._claim:
            self._chunks.append(body)
        else:
            super().on_body(body)

    def on_message_complete(self) -> None:
        if self._claim and not self.server_state.lame_duck:
            content = b"".join(self._chunks)
            self._chunks = [content]  # so that a hand-over does not join them again
            if reply := self._shortcut.answer(
                self._claim, content, self.server_state.default_headers
            ):
                self._drop_claim()
                self.transport.writelines(reply)
                return
        if not self._offers_other_protocol():
            self._hand_over()
            super().on_message_complete()

    def _consider_intake(self, length: int) -> None:
        start = b"".join(self._chunks)
        if length - len(start) >= _INTAKE_BYTES:
            self._intake = Intake(self.transport, start, length, self._on_intake_complete)

    def _on_intake_complete(self) -> None:
        self._chunks = [self._end_intake()]
        self.on_message_complete()
        self._renew_parser()  # the old one still waits for the body

    def _renew_parser(self) -> None:
        self.parser = HttpRequestParser(self)
        # As uvicorn does, so that a request that asks to close is answered whatever follows it.
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)

    def _end_intake(self) -> bytes:
        assert self._intake
        intake, self._intake = self._intake, None
        self._received += intake.received
        return intake.stop()

    def _parse(self, data: bytes) -> bytes | None:
        """Returns what must be parsed anew."""
        try:
            self.parser.feed_data(data)
        except HttpParserError:
            self.send_400_response("")
        except HttpParserUpgrade as upgrade:
            if self._should_upgrade():
                self.handle_websocket_upgrade()
            elif self.parser.get_method() == b"CONNECT":
                self.send_400_response("")
            else:
                return self._decline_upgrade() + data[upgrade.args[0] :]
        return None

    def _decline_upgrade(self) -> bytes:
        """The request's head again, without its offer.

        Java's client and `curl --http2` offer HTTP/2, at which the parser would drop their body.
        """
        line = b"%b %b HTTP/1.1\r\n" % (self.parser.get_method(), self.url)
        kept = (b"%b: %b\r\n" % header for header in self.headers if header[0] != b"upgrade")
        self._renew_parser()
        return b"".join([line, *kept, b"\r\n"])

    def _offers_other_protocol(self) -> bool:
        return self.parser.should_upgrade() and not self._should_upgrade()

    def _suits_shortcut(self) -> bool:
        parser = self.parser
        return (
            self._may_claim
            and not self._answering()
            and not self.flow.write_paused
            and parser.get_method() == b"POST"
            and parser.get_http_version() == "1.1"
            and parser.should_keep_alive()
            and not parser.should_upgrade()
        )

    def _start_asgi(self, flooded: bool = False, too_heavy: bool = False) -> None:
        url, headers, expects = self.url, self.headers, self.expect_100_continue
        super().on_message_begin()
        self.url, self.expect_100_continue = url, expects
        self.headers += headers
        scope: Any = self.scope
        scope[OVERLOADED], scope[DRAINING] = flooded, self.server_state.lame_duck
        scope[TOO_HEAVY] = too_heavy
        super().on_headers_complete()

    def _hand_over(self) -> None:
        """Give a claimed request to the ASGI application after all."""
        if self._claim:
            content, too_heavy = b"".join(self._chunks), self._claim.too_heavy
            self._drop_claim()
            self._start_asgi(too_heavy=too_heavy)
            super().on_body(content)

    def _drop_claim(self) -> None:
        self._claim = self._intake = None
        self._chunks.clear()
        self._shortcut.waiting.discard(self)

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
            if now.waiting and before.waiting and (self._reading_head or not moving):
                self._refuse(TimedOut("client_too_slow", f"The request stalled for {seconds:g} s."))
                return
        if not (now.waiting or self._answering() or self.timeout_keep_alive_task):
            self.on_response_complete()  # starts the keep-alive timer, which the shortcut skips
        self._last_seen = now
        self._watch = self.loop.call_later(seconds, self._check_progress)

    def _look(self) -> _Snapshot:
        unsent = self.transport.get_write_buffer_size()
        if self._answering():
            unsent += self.cycle.expected_content_length if unsent else 0
            waiting = self.cycle.more_body and not self.flow.read_paused
        else:
            waiting = self._reading_head or bool(self._claim) or not self._requests
        received = self._received + (self._intake.received if self._intake else 0)
        return _Snapshot(self._requests, received, unsent, waiting)

    def _answering(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _refuse(self, error: ServiceError) -> None:
        if not (self._answering() and self.cycle.response_started):
            body = orjson.dumps(error.problem())
            head = b"content-type: %s\r\ncontent-length: %d\r\nconnection: close\r\n\r\n"
            self.transport.write(
                STATUS_LINE[error.status] + head % (PROBLEM_TYPE.encode(), len(body)) + body
            )
        self.transport.close()

    def _stop_watching(self) -> None:
        if self._watch:
            self._watch.cancel()
