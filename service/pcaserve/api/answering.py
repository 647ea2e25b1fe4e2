"""What every HTTP scoring door does between reading its URL and wording its reply."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import TypeVar

from starlette.types import Message

from pcaserve.api.exchange import Exchange
from pcaserve.formats.body import Body
from pcaserve.operations.references import Reference
from pcaserve.operations.scorer import Asking, memory_limit
from pcaserve.operations.scoring import Answer
from pcaserve.operations.service import Service
from pcaserve.operations.uploads import Workspace

# A body that may be longer than this takes a place in the queue before it is read.
_UNQUEUED_BYTES = 2 << 20

SomeTask = TypeVar("SomeTask", bound=Asking)


async def answer_request(
    exchange: Exchange,
    reference: Reference,
    task: SomeTask,
    reply: Callable[[Exchange, SomeTask, Answer], Awaitable[None]],
) -> None:
    service: Service = exchange.scope["state"]["service"]
    scorer, max_bytes = service.scorer, service.settings.max_body_bytes
    served = service.catalog.peek(reference) or await service.catalog.open(reference)
    state = exchange.header(b"pcaserve-state")
    # Receiving would tell a client that waits on Expect to send a body that may yet be refused.
    first = None if b"expect" in exchange.headers else await exchange.receive()
    body = _whole_body(exchange, first, max_bytes)
    if body and (result := scorer.answer_at_once(served, task, body, state)):
        return await reply(exchange, task, result)

    async with AsyncExitStack() as resources:
        workspace, admitted, result = Workspace(service.scratch), False, None
        resources.push_async_callback(workspace.remove)
        if body is None:
            incoming = exchange.incoming(max_bytes, first)
            length = int(exchange.headers.get(b"content-length", _UNQUEUED_BYTES))
            if admitted := length >= _UNQUEUED_BYTES:
                resources.enter_context(scorer.pool.admission())
            body = await workspace.receive(incoming, memory_limit(incoming.content_type))
            result = scorer.answer_at_once(served, task, body, state)
        if result is None:
            result = await scorer.answer_elsewhere(served, task, body, state, workspace, admitted)
        return await reply(exchange, task, result)


def _whole_body(exchange: Exchange, first: Message | None, max_bytes: int) -> Body | None:
    """The body, where it came in one piece and needs no unpacking, as most small ones do."""
    if not first or first.get("more_body", True) or b"content-encoding" in exchange.headers:
        return None
    content_type = exchange.headers.get(b"content-type", b"").decode("latin-1")
    return Body(first["body"], content_type) if len(first["body"]) <= max_bytes else None
