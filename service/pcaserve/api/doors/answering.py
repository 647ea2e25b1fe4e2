"""An HTTP scoring door: it reads a URL and words a reply, and all between is the same for each."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any, NamedTuple

from pcaserve.api.exchange import TOO_HEAVY, Exchange, Headers
from pcaserve.operations.references import Reference
from pcaserve.operations.runtime.uploads import Workspace
from pcaserve.operations.scoring.scorer import Asking, memory_limit
from pcaserve.operations.scoring.tasks import Answer
from pcaserve.operations.service import Service

STATE_HEADER = b"pcaserve-state"
# A body that may be longer than this takes a place in the queue before it is read.
_UNQUEUED_BYTES = 2 << 20


class Wording(NamedTuple):
    content_type: bytes
    headers: Headers


JSON_REPLY = Wording(b"application/json", [])


@dataclass(frozen=True)
class RowsHandler:
    # From the path's parameters, the query string and the headers.
    read: Callable[[dict[str, str], bytes, dict[bytes, bytes]], tuple[Reference, Asking]]
    # From the task, its answer and the request's headers.
    word: Callable[[Any, Answer, dict[bytes, bytes]], Wording]

    async def __call__(self, exchange: Exchange, parameters: dict[str, str]) -> None:
        service: Service = exchange.scope["state"]["service"]
        reference, task = self.read(parameters, exchange.scope["query_string"], exchange.headers)
        served = await service.catalog.open(reference)
        incoming = exchange.incoming(service.settings.max_body_bytes)
        state, scorer = exchange.header(STATE_HEADER), service.scorer
        async with AsyncExitStack() as resources:
            length = int(exchange.headers.get(b"content-length", _UNQUEUED_BYTES))
            if admitted := length >= _UNQUEUED_BYTES:
                resources.enter_context(scorer.pool.admission())
            workspace = Workspace(service.scratch)
            resources.push_async_callback(workspace.remove)
            body = await workspace.receive(incoming, memory_limit(incoming.content_type))
            asked = served, task, body, state
            result = None if exchange.scope.get(TOO_HEAVY) else scorer.answer_at_once(*asked)
            result = result or await scorer.answer_elsewhere(*asked, workspace, admitted)
            await exchange.reply(result.content, *self.word(task, result, exchange.headers))
