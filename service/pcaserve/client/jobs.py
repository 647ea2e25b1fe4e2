"""Long work runs as a job, so that no timeout or proxy cuts it off and it can show progress."""

import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeAlias

from pcaserve.client.errors import Error, JobCancelled, problem
from pcaserve.client.replies import Job
from pcaserve.client.transport.flows import Flow
from pcaserve.client.transport.session import Body, Call, Option, Session, route

Progress: TypeAlias = Callable[[float], object]

# Polls grow apart, so that the wait past a job's end stays a small share of its time.
_FIRST_POLL_SECONDS, _POLL_GROWTH, _LONGEST_POLL_SECONDS = 0.01, 1.2, 0.5


def start(session: Session, path: str, body: Body, options: Mapping[str, Option]) -> Flow[Job]:
    """`options` may hold the `idempotency_key`. Otherwise one is drawn for this call's retries."""
    query = dict(options)
    key = query.pop("idempotency_key", None) or uuid.uuid4()
    headers = {"Prefer": "respond-async", "Idempotency-Key": str(key)}
    if query.get("dry_run"):
        raise TypeError("dry_run is a method of its own.")
    return Job((yield from session.json(Call("POST", path, query, body, headers))))


def wait(session: Session, job: Job, progress: Progress | None) -> Flow[dict[str, Any]]:
    """The job's result."""
    pause = _FIRST_POLL_SECONDS
    while job.status in ("queued", "running"):
        if progress:
            progress(job.progress)
        yield pause
        pause = min(pause * _POLL_GROWTH, _LONGEST_POLL_SECONDS)
        job = Job((yield from session.json(Call("GET", route("jobs", job.id)))))
    if job.error:
        raise problem(job.error["status"], job.error["code"], job.error["detail"])
    if job.result is None:
        raise JobCancelled(f"Job {job.id} was cancelled.")
    if progress:
        progress(1.0)
    return job.result


def run(
    session: Session,
    path: str,
    body: Body,
    options: Mapping[str, Option],
    progress: Progress | None,
) -> Flow[dict[str, Any]]:
    job = yield from start(session, path, body, options)
    try:
        return (yield from wait(session, job, progress))
    except (Error, GeneratorExit):
        raise
    except BaseException:
        # Someone who interrupts a fit does not expect its version to appear later.
        with suppress(Error):
            yield from session.send(Call("DELETE", route("jobs", job.id)))
        raise
