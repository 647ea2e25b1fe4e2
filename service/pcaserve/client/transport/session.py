"""Single requests: their address and key, their retries, and their errors."""

import random
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import Any, BinaryIO, TypeAlias
from urllib.parse import quote

import httpx

from pcaserve.client.errors import ConnectionFailed, Problem, Unavailable, invalid, problem
from pcaserve.client.transport.flows import Flow, Send

Option: TypeAlias = str | float | bool | Iterable[str | float] | None

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 10.0
# A service that asks for more patience than this gets its error raised instead.
_LONGEST_RETRY_AFTER_SECONDS = 60
# After these the request has surely not been carried out.
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_TURNED_AWAY = (429, 503)


@dataclass(frozen=True)
class Chunks(httpx.SyncByteStream, httpx.AsyncByteStream):
    """A body that is made while it is sent, and made again for a retry."""

    make: Callable[[], Iterator[bytes]]

    def __iter__(self) -> Iterator[bytes]:
        return self.make()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self.make():
            yield chunk


@dataclass(frozen=True)
class Body:
    content_type: str
    content: bytes | Chunks


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    options: Mapping[str, Option] = field(default_factory=dict)
    body: Body | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    repeatable: bool = True  # carrying it out twice does no harm


def route(*segments: str) -> str:
    """A path under /v1 that no name can lead out of: `aliases/..` would be the model itself."""
    for segment in segments:
        if "/" in segment or not segment.strip("."):
            raise invalid("invalid_name", f"{segment!r} is not a name. Use letters and digits.")
    return "/".join(["/v1", *(quote(segment, "@", errors="replace") for segment in segments)])


class Session:
    def __init__(
        self, http: httpx.Client | httpx.AsyncClient, url: str, key: str, retries: int
    ) -> None:
        # httpx's own complaints about either would quote the secret.
        if not _fits_a_header(key):
            raise invalid("invalid_key", "The key has a line break or is not ASCII. Copy it again.")
        try:
            address = httpx.URL(url).copy_with(query=None, fragment=None)
            usable = address.scheme in ("http", "https") and address.host
        except httpx.InvalidURL:
            usable = False
        if not usable:
            raise invalid("invalid_url", "The service's URL must look like http://127.0.0.1:8000.")
        if key:
            http.headers["Authorization"] = f"Bearer {key}"
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        self._http, self._retries = http, retries
        # httpx's own `base_url` parses two URLs for each request: a tenth of the time of one row.
        self._url_of = lru_cache(lambda path: httpx.URL(str(address).rstrip("/") + path))

    def json(self, call: Call) -> Flow[Any]:
        response = yield from self.send(call)
        try:
            return response.json()
        except ValueError:
            raise self._stranger(response) from None

    def send(self, call: Call, sink: BinaryIO | None = None) -> Flow[httpx.Response]:
        """The successful response. Its body replaces the contents of `sink`, if there is one."""
        request, attempt = self._request(call), 0
        while True:
            failure: ConnectionFailed | Problem
            if sink:
                sink.seek(0)
                sink.truncate()
            try:
                response: httpx.Response = yield Send(request, sink)
            except httpx.RequestError as error:
                reason = str(error).rstrip(".") or type(error).__name__
                failure = ConnectionFailed(f"No reply from {self.url}: {reason}.")
                failure.__cause__ = error
                may_retry, asked = call.repeatable or isinstance(error, _NOT_SENT), 0.0
            else:
                # A proxy's sign-in page comes with 200 too.
                is_page = response.headers.get("content-type", "").startswith("text/html")
                if response.is_success and not is_page:
                    return response
                failure, asked = self._problem(response), _retry_after(response)
                may_retry = failure.status in _TURNED_AWAY or (
                    call.repeatable and isinstance(failure, Unavailable)
                )
            if not may_retry or attempt >= self._retries or asked > _LONGEST_RETRY_AFTER_SECONDS:
                raise failure
            # The jitter keeps callers that failed together from coming back together.
            backoff = min(_FIRST_PAUSE_SECONDS * 2**attempt, _LONGEST_PAUSE_SECONDS)
            yield asked + backoff * random.uniform(0.5, 1)
            attempt += 1

    def _request(self, call: Call) -> httpx.Request:
        body = call.body
        for name, value in call.headers.items():
            if not _fits_a_header(value):
                raise invalid("invalid_header", f"{name} must be one line of unpadded ASCII.")
        request = self._http.build_request(
            call.method,
            self._url_of(call.path),
            params=tuple(_pairs(call.options)) or None,
            headers={**call.headers, **({"Content-Type": body.content_type} if body else {})},
            content=body.content if body else None,
        )
        if body and isinstance(body.content, Chunks):
            request.stream = body.content  # httpx would wrap it for blocking use alone
        return request

    def _problem(self, response: httpx.Response) -> Problem:
        with suppress(ValueError, KeyError, TypeError, httpx.ResponseNotRead):
            document = response.json()
            return problem(response.status_code, document["code"], document["detail"])
        return self._stranger(response)

    def _stranger(self, response: httpx.Response) -> Problem:
        status = response.status_code
        return problem(
            status,
            "unexpected_reply",
            f"{self.url} answered {status} {httpx.codes.get_reason_phrase(status)}, but not as "
            "pcaserve does. Check the URL, and any proxy on the way.",
        )


def _fits_a_header(text: str) -> bool:
    return text.isascii() and text.isprintable() and text == text.strip()


def _pairs(options: Mapping[str, Option]) -> Iterator[tuple[str, str | float]]:
    for name, value in options.items():
        if isinstance(value, Mapping):
            yield from ((name, f"{key}:{item}") for key, item in value.items())
        elif isinstance(value, Iterable) and not isinstance(value, str):
            yield from ((name, item) for item in value)
        elif value is not None:
            yield name, value


def _retry_after(response: httpx.Response) -> float:
    """Seconds, from either form of the header."""
    value = response.headers.get("retry-after", "0")
    try:
        if value.isdecimal():
            return float(value)
        return max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return 0
