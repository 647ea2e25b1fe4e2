"""One HTTP request and its reply, on bare ASGI."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Iterable
from pathlib import Path
from urllib.parse import parse_qsl

import orjson
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from pcaserve.errors import (
    Invalid,
    ServiceError,
    TooLarge,
    UnsupportedFormat,
    internal_error,
    quote,
)
from pcaserve.formats.body import size_of
from pcaserve.operations.options import SomeOptions, parse_pairs
from pcaserve.operations.runtime.uploads import Incoming

logger = logging.getLogger(__name__)

Headers = list[tuple[bytes, bytes]]

# Flags that the connection adds to a request's scope.
OVERLOADED = "pcaserve.overloaded"
DRAINING = "pcaserve.draining"
TOO_HEAVY = "pcaserve.too_heavy"

PROBLEM_TYPE = "application/problem+json"
RETRY_AFTER_SECONDS = 1
# nginx's code for a client that left before its reply; it appears only in logs and metrics.
_CLIENT_LEFT = 499
_FILE_CHUNK_BYTES = 1 << 20
_HEADERS_BY_STATUS = {
    401: [(b"www-authenticate", b"Bearer")],
    429: [(b"retry-after", b"%d" % RETRY_AFTER_SECONDS)],
    503: [(b"retry-after", b"%d" % RETRY_AFTER_SECONDS)],
}


class Exchange:
    __slots__ = ("_send", "code", "headers", "id", "receive", "scope", "status")

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope = scope
        self.receive = receive
        self._send = send
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.id = b""
        self.status = 0
        self.code = ""

    def header(self, name: bytes) -> str | None:
        value = self.headers.get(name)
        return None if value is None else value.decode("latin-1")

    def options(self, kind: type[SomeOptions]) -> SomeOptions:
        return read_query(kind, self.scope["query_string"])

    def incoming(self, max_bytes: int) -> Incoming:
        """The body, refused before it is read where its declared length is past the limit."""
        if int(self.headers.get(b"content-length", 0)) > max_bytes:
            raise _too_large(max_bytes)
        encoding = (self.header(b"content-encoding") or "identity").lower()
        if encoding not in ("identity", "gzip", "x-gzip"):
            raise UnsupportedFormat(
                "unsupported_format", f"Content-Encoding {quote(encoding)} is not read. Use gzip."
            )
        content_type = self.header(b"content-type") or ""
        return Incoming(self._chunks(max_bytes), content_type, encoding != "identity")

    def send(self, message: Message) -> Awaitable[None]:
        """ASGI's send, which also notes the status and adds the request's id."""
        if "status" in message:
            self.status = message["status"]
            message["headers"] = [*message.get("headers", ()), (b"x-request-id", self.id)]
        return self._send(message)

    async def reply(
        self,
        content: bytes | Path,
        content_type: bytes,
        headers: Iterable[tuple[bytes, bytes]] = (),
        status: int = 200,
    ) -> None:
        self.status = status
        size = size_of(content)
        headers = [
            (b"content-type", content_type),
            (b"content-length", b"%d" % size),
            (b"x-request-id", self.id),
            *headers,
        ]
        # A WebSocket that is refused before its handshake gets an ordinary HTTP reply.
        kind = "http.response" if self.scope["type"] == "http" else "websocket.http.response"
        await self._send({"type": kind + ".start", "status": status, "headers": headers})
        if isinstance(content, Path):
            with content.open("rb") as file:
                while chunk := await asyncio.to_thread(file.read, _FILE_CHUNK_BYTES):
                    await self._send({"type": kind + ".body", "body": chunk, "more_body": True})
            content = b""
        await self._send({"type": kind + ".body", "body": content})

    async def fail(self, error: Exception) -> None:
        if isinstance(error, ClientDisconnect):
            self.status = _CLIENT_LEFT
        elif not isinstance(error, ServiceError):
            logger.error("request failed", exc_info=error, extra={"request_id": self.id.decode()})
        if not self.status:
            await self._refuse(error if isinstance(error, ServiceError) else internal_error())

    async def _refuse(self, error: ServiceError) -> None:
        self.code = error.code
        headers = list(_HEADERS_BY_STATUS.get(error.status, ()))
        if isinstance(error, WrongMethod):
            headers.append((b"allow", ", ".join(error.allowed).encode()))
        # The inference protocol has an error shape of its own.
        if self.scope["path"].split("/", 2)[1:2] == ["v2"]:
            body, content_type = orjson.dumps({"error": error.detail}), "application/json"
        else:
            body, content_type = orjson.dumps(error.problem()), PROBLEM_TYPE
        await self.reply(body, content_type.encode(), headers, error.status)

    async def _chunks(self, max_bytes: int) -> AsyncIterator[bytes]:
        message, size = await self.receive(), 0
        while message["type"] == "http.request":
            size += len(message["body"])
            if size > max_bytes:
                raise _too_large(max_bytes)
            yield message["body"]
            if not message.get("more_body"):
                return
            message = await self.receive()
        raise ClientDisconnect


class WrongMethod(ServiceError):
    status = 405

    def __init__(self, allowed: Iterable[str]) -> None:
        self.allowed = sorted(allowed)
        super().__init__("method_not_allowed", f"This route takes {' or '.join(self.allowed)}.")


def read_query(kind: type[SomeOptions], query: bytes) -> SomeOptions:
    try:
        pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise Invalid(
            "invalid_option", "The query string is not UTF-8. Encode it as such."
        ) from None
    return parse_pairs(kind, pairs)


def _too_large(max_bytes: int) -> TooLarge:
    return TooLarge(
        "body_too_large", f"The body is past the limit of {max_bytes:,} bytes. Send less at a time."
    )
