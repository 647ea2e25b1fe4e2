"""The HTTP doors for score, project, inverse and reconstruct."""

from collections.abc import Awaitable
from contextlib import AsyncExitStack
from functools import lru_cache

from starlette.types import Message

from pcaserve.api.exchange import Exchange, Headers, read_query
from pcaserve.api.gateway import Door, Handler
from pcaserve.formats.body import Body
from pcaserve.formats.media import CSV, JSON
from pcaserve.formats.replies import negotiate
from pcaserve.operations.options import Options, ProjectOptions, ScoreOptions
from pcaserve.operations.references import Reference, parse_reference
from pcaserve.operations.scorer import memory_limit
from pcaserve.operations.scoring import Answer, Operation, Task
from pcaserve.operations.served import Served
from pcaserve.operations.service import Service
from pcaserve.operations.uploads import Workspace
from pcaserve.pca.results import Question

OPTIONS: dict[Operation, type[Options]] = {
    "score": ScoreOptions,
    "project": ProjectOptions,
    "inverse": Options,
    "reconstruct": Options,
}
# A body that may be longer than this takes a place in the queue before it is read.
_UNQUEUED_BYTES = 2 << 20


def scoring_doors() -> list[Door]:
    return [Door("POST", f"/v1/models/{{ref}}/{name}", _handler(name)) for name in OPTIONS]


@lru_cache(maxsize=4096)
def read_task(
    operation: Operation, ref: str, query: bytes, accept: bytes
) -> tuple[Reference, Task]:
    """Cached, because callers repeat one URL and checking it costs more than scoring a row."""
    reference, options = parse_reference(ref), read_query(OPTIONS[operation], query)
    return reference, Task(
        operation,
        reply_type=negotiate(accept.decode("latin-1")),
        question=options.question if isinstance(options, ScoreOptions) else Question(),
        n_components=options.n_components if isinstance(options, ProjectOptions) else None,
        pinned=isinstance(reference.target, int),
    )


def _handler(operation: Operation) -> Handler:
    async def handle(exchange: Exchange, parameters: dict[str, str]) -> None:
        scope, headers = exchange.scope, exchange.headers
        service: Service = scope["state"]["service"]
        reference, task = read_task(
            operation, parameters["ref"], scope["query_string"], headers.get(b"accept", b"")
        )
        served = service.catalog.peek(reference) or await service.catalog.open(reference)
        state = exchange.header(b"pcaserve-state")
        first = None if b"expect" in headers else await exchange.receive()
        if (body := _whole_body(exchange, first, service.settings.max_body_bytes)) and (
            result := service.scorer.answer_at_once(served, task, body, state)
        ):
            return await _reply(exchange, task, result)
        return await _answer_at_length(exchange, first, service, served, task, state)

    return handle


def _whole_body(exchange: Exchange, first: Message | None, max_bytes: int) -> Body | None:
    """The body, where it came in one piece and needs no unpacking, as most small ones do."""
    if not first or first.get("more_body", True) or b"content-encoding" in exchange.headers:
        return None
    content_type = exchange.headers.get(b"content-type", b"").decode("latin-1")
    return Body(first["body"], content_type) if len(first["body"]) <= max_bytes else None


async def _answer_at_length(
    exchange: Exchange,
    first: Message | None,
    service: Service,
    served: Served,
    task: Task,
    state: str | None,
) -> None:
    scorer = service.scorer
    incoming = exchange.incoming(service.settings.max_body_bytes, first)
    async with AsyncExitStack() as resources:
        admitted = int(exchange.headers.get(b"content-length", _UNQUEUED_BYTES)) >= _UNQUEUED_BYTES
        if admitted:
            resources.enter_context(scorer.pool.admission())
        workspace = Workspace(service.scratch)
        resources.push_async_callback(workspace.remove)
        body = await workspace.receive(incoming, memory_limit(incoming.content_type))
        result = scorer.answer_at_once(served, task, body, state) or await scorer.answer_elsewhere(
            served, task, body, state, workspace, admitted
        )
        await _reply(exchange, task, result)


def _reply(exchange: Exchange, task: Task, result: Answer) -> Awaitable[None]:
    if task.reply_type == JSON:
        return exchange.reply(result.content, b"application/json")
    content_type = task.reply_type + ("; charset=utf-8" if task.reply_type == CSV else "")
    return exchange.reply(result.content, content_type.encode(), _envelope_headers(result))


def _envelope_headers(result: Answer) -> Headers:
    """What a JSON reply holds beside its rows, for the formats that have no room for it."""
    return [
        (f"pcaserve-{name.replace('_', '-')}".encode(), _header_value(value))
        for name, value in result.envelope.items()
        if name != "columns"
    ]


def _header_value(value: object) -> bytes:
    return (str(value).lower() if isinstance(value, bool) else str(value)).encode()
