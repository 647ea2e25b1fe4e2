"""The WebSocket door: one score body a message, one score reply a message."""

import asyncio
import logging
from contextlib import suppress
from typing import Any

import orjson
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from pcaserve.api.doors.answering import STATE_HEADER
from pcaserve.api.doors.scoring import read_task
from pcaserve.api.exchange import Exchange
from pcaserve.api.gateway import WEBSOCKET, Door
from pcaserve.errors import ServiceError, internal_error
from pcaserve.formats.body import Body, read_content
from pcaserve.formats.media import JSON, NPY
from pcaserve.operations.references import Reference
from pcaserve.operations.runtime.uploads import Workspace
from pcaserve.operations.scoring.series_state import decode_state
from pcaserve.operations.scoring.tasks import Answer, Task
from pcaserve.operations.service import Service

logger = logging.getLogger(__name__)

MAX_MESSAGE_BYTES = 16 << 20
_NPY_MAGIC = b"\x93NUMPY"
# The scope's key for the series, set only while the door waits for a message.
_IDLE_SERIES = "pcaserve.idle_series"


class _Series:
    """A connection's messages. Each resolves the reference anew, so the stream follows an alias."""

    def __init__(
        self, service: Service, reference: Reference, task: Task, state: str | None
    ) -> None:
        self._service, self._reference, self._task, self._state = service, reference, task, state

    def answer_at_once(self, content: bytes) -> bytes | None:
        """The reply, or None where the message has to wait or is at fault."""
        served, scorer = self._service.catalog.peek(self._reference), self._service.scorer
        try:
            result = served and scorer.answer_at_once(
                served, self._task, _body(content), self._state
            )
        except Exception:
            return None
        return self._take(result) if result else None

    async def answer(self, content: bytes) -> bytes:
        """The reply or a problem, which leaves the series as it was."""
        workspace = Workspace(self._service.scratch)
        try:
            served, scorer = await self._service.catalog.open(self._reference), self._service.scorer
            asked = (served, self._task, _body(content), self._state)
            if result := scorer.answer_at_once(*asked):
                return self._take(result)
            result = await scorer.answer_elsewhere(*asked, workspace, admitted=False)
            return await asyncio.to_thread(self._take, result)
        except ServiceError as error:
            return orjson.dumps(error.problem())
        except Exception:
            logger.exception("stream message failed")
            return orjson.dumps(internal_error().problem())
        finally:
            await workspace.remove()

    def _take(self, result: Answer) -> bytes:
        state = result.envelope.get("state")
        self._state = state if isinstance(state, str) else None
        return read_content(result.content)


class StreamConnection(WebSocketsSansIOProtocol):
    """Answers a message without waking the door's task, as the shortcut does for HTTP."""

    def send_receive_event_to_app(self) -> None:
        scope: Any = self.scope
        series: _Series | None = scope.get(_IDLE_SERIES)
        in_turn = self.queue.empty() and self.writable.is_set() and not self.close_sent
        # A close frame in the same packet has already ended the protocol's right to send.
        if series and in_turn and not self.conn.close_rcvd:
            reply = series.answer_at_once(b"".join(self.frames))
            if reply:
                self.frames = []
                self.conn.send_text(reply)
                self.transport.writelines(self.conn.data_to_send())
                return
        super().send_receive_event_to_app()


async def _stream(exchange: Exchange, parameters: dict[str, str]) -> None:
    scope = exchange.scope
    service: Service = scope["state"]["service"]
    reference, task = read_task("score", parameters["ref"], scope["query_string"], b"")
    served, state = await service.catalog.open(reference), exchange.header(STATE_HEADER)
    if state:
        decode_state(served, state, task.pinned)  # refused now, or it would fail every message
    await exchange.receive()
    await exchange.send({"type": "websocket.accept"})
    exchange.status = 101

    series = _Series(service, reference, task, state)
    with suppress(OSError):
        while True:
            scope[_IDLE_SERIES] = series
            message = await exchange.receive()
            del scope[_IDLE_SERIES]
            if message["type"] != "websocket.receive":
                return
            reply = await series.answer(message.get("bytes") or message.get("text", "").encode())
            await exchange.send({"type": "websocket.send", "text": reply.decode()})
            # Queued messages arrive without a pause, which would keep other requests waiting.
            await asyncio.sleep(0)


def _body(content: bytes) -> Body:
    return Body(content, NPY if content.startswith(_NPY_MAGIC) else JSON)


STREAM_DOOR = Door(WEBSOCKET, "/v1/models/{ref}/stream", _stream)
