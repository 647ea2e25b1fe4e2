"""The HTTP doors for score, project, inverse and reconstruct."""

from collections.abc import Awaitable
from functools import lru_cache

from pcaserve.api.answering import answer_request
from pcaserve.api.exchange import Exchange, Headers, read_query
from pcaserve.api.gateway import Door, Handler
from pcaserve.formats.media import CSV, JSON
from pcaserve.formats.replies import negotiate
from pcaserve.operations.options import Options, ProjectOptions, ScoreOptions
from pcaserve.operations.references import Reference, parse_reference
from pcaserve.operations.scoring import Answer, Operation, Task
from pcaserve.pca.results import Question

OPTIONS: dict[Operation, type[Options]] = {
    "score": ScoreOptions,
    "project": ProjectOptions,
    "inverse": Options,
    "reconstruct": Options,
}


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
    def handle(exchange: Exchange, parameters: dict[str, str]) -> Awaitable[None]:
        query, accept = exchange.scope["query_string"], exchange.headers.get(b"accept", b"")
        reference, task = read_task(operation, parameters["ref"], query, accept)
        return answer_request(exchange, reference, task, _reply)

    return handle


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
