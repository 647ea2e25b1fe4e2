"""The HTTP doors for score, project, inverse and reconstruct."""

from functools import lru_cache

from pcaserve.api.doors.answering import JSON_REPLY, STATE_HEADER, RowsHandler, Wording
from pcaserve.api.exchange import read_query
from pcaserve.api.gateway import Door
from pcaserve.formats.media import CSV, JSON
from pcaserve.formats.replies import negotiate
from pcaserve.operations.options import Options, ProjectOptions, ScoreOptions
from pcaserve.operations.references import Reference, parse_reference
from pcaserve.operations.scoring.tasks import Answer, Operation, Task
from pcaserve.pca.results import Question

OPTIONS: dict[Operation, type[Options]] = {
    "score": ScoreOptions,
    "project": ProjectOptions,
    "inverse": Options,
    "reconstruct": Options,
}
# Many proxies fail a reply whose headers pass 4 kB, so a longer state goes only to who asks for it.
_SAFE_HEADER_BYTES = 3000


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


def _handler(operation: Operation) -> RowsHandler:
    def read(
        parameters: dict[str, str], query: bytes, headers: dict[bytes, bytes]
    ) -> tuple[Reference, Task]:
        return read_task(operation, parameters["ref"], query, headers.get(b"accept", b""))

    return RowsHandler(read, _word)


def _word(task: Task, result: Answer, request_headers: dict[bytes, bytes]) -> Wording:
    if task.reply_type == JSON:
        return JSON_REPLY
    # What a JSON reply holds beside its rows, as these formats have no room for it.
    headers = {
        f"pcaserve-{name.replace('_', '-')}".encode(): _header_value(value)
        for name, value in result.envelope.items()
        if name != "columns"
    }
    if (
        len(headers.get(STATE_HEADER, b"")) > _SAFE_HEADER_BYTES
        and STATE_HEADER not in request_headers
    ):
        del headers[STATE_HEADER]
    content_type = task.reply_type + ("; charset=utf-8" if task.reply_type == CSV else "")
    return Wording(content_type.encode(), list(headers.items()))


def _header_value(value: object) -> bytes:
    return (str(value).lower() if isinstance(value, bool) else str(value)).encode()
