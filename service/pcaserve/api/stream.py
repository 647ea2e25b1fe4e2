"""The WebSocket door: one score body a message, one score reply a message."""

import asyncio
import logging
from contextlib import suppress
from pathlib import Path

import orjson

from pcaserve.api.exchange import Exchange
from pcaserve.api.gateway import WEBSOCKET, Door
from pcaserve.api.scoring import read_task
from pcaserve.errors import ServiceError, internal_error
from pcaserve.formats.body import Body
from pcaserve.formats.media import JSON, NPY
from pcaserve.operations.references import Reference
from pcaserve.operations.scoring import Answer, Task
from pcaserve.operations.service import Service
from pcaserve.operations.uploads import Workspace

logger = logging.getLogger(__name__)

MAX_MESSAGE_BYTES = 16 << 20
_NPY_MAGIC = b"\x93NUMPY"
# Queued messages arrive without a pause, so a busy stream must make way for other requests.
_MESSAGES_PER_TURN = 16


async def _stream(exchange: Exchange, parameters: dict[str, str]) -> None:
    service: Service = exchange.scope["state"]["service"]
    reference, task = read_task("score", parameters["ref"], exchange.scope["query_string"], b"")
    await service.catalog.open(reference)
    await exchange.receive()
    await exchange.send({"type": "websocket.accept"})
    exchange.status = 101

    state, count = exchange.header(b"pcaserve-state"), 0
    with suppress(OSError):
        while (message := await exchange.receive())["type"] == "websocket.receive":
            content = message.get("bytes") or (message.get("text") or "").encode()
            body = Body(content, NPY if content.startswith(_NPY_MAGIC) else JSON)
            reply, state = await _answer(service, reference, task, body, state)
            await exchange.send({"type": "websocket.send", "text": reply.decode()})
            count += 1
            if count % _MESSAGES_PER_TURN == 0:
                await asyncio.sleep(0)


async def _answer(
    service: Service, reference: Reference, task: Task, body: Body, state: str | None
) -> tuple[bytes, str | None]:
    """The reply and the series' state, which a bad message leaves as it was."""
    try:
        # Resolved for each message, so that the stream follows its alias.
        served = service.catalog.peek(reference) or await service.catalog.open(reference)
        if result := service.scorer.answer_at_once(served, task, body, state):
            return _unpack(result)
        workspace = Workspace(service.scratch)
        try:
            result = await service.scorer.answer_elsewhere(
                served, task, body, state, workspace, False
            )
            return await asyncio.to_thread(_unpack, result)
        finally:
            await workspace.remove()
    except ServiceError as error:
        return orjson.dumps(error.problem()), state
    except Exception:
        logger.exception("stream message failed")
        return orjson.dumps(internal_error().problem()), state


def _unpack(result: Answer) -> tuple[bytes, str | None]:
    content, state = result.content, result.envelope.get("state")
    return (
        content.read_bytes() if isinstance(content, Path) else content,
        state if isinstance(state, str) else None,
    )


STREAM_DOOR = Door(WEBSOCKET, "/v1/models/{ref}/stream", _stream)
