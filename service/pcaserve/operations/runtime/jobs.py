"""Work that goes on after its request was answered with 202."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import orjson
import sqlalchemy as sa
from simdjson import Parser

from pcaserve.errors import Conflict, Failed, ServiceError, Unavailable, internal_error
from pcaserve.operations.registry.directory import await_everywhere
from pcaserve.operations.registry.storage import Storage
from pcaserve.store import jobs
from pcaserve.store.records import JobRecord, JobStatus

logger = logging.getLogger(__name__)

_HEARTBEAT_SECONDS = 0.25
_QUEUED_HEARTBEAT_SECONDS = 2.0
# Far more than a heartbeat, as the replica that judges it has a clock of its own.
_LOST_AFTER = timedelta(seconds=20)


@dataclass
class RunningJob:
    """A job as its work sees it."""

    id: str
    status: JobStatus = "queued"
    done: float = 0.0

    def progress(self, done: float) -> None:
        self.status, self.done = "running", max(self.done, min(done, 0.99))

    def succeed_within(self, connection: sa.Connection, result: bytes) -> None:
        """Succeed in the transaction that stores the result, or undo it if cancelled first."""
        if not jobs.advance_job_within(connection, self.id, "succeeded", 1.0, result):
            raise Conflict("job_finished", "The job was cancelled.")


# Returns the result as JSON, or None where it has already called `succeed_within`.
Work = Callable[[RunningJob], Awaitable[bytes | None]]


class Jobs:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._running: set[asyncio.Task[None]] = set()

    async def start(self, model: str, work: Work, resources: AsyncExitStack) -> JobRecord:
        """Start the work, which takes over the request's resources and frees them at its end."""
        record = await self._storage.call(jobs.create_job, model)
        task = asyncio.create_task(
            self._see_through(RunningJob(record.id), work, resources.pop_all())
        )
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return record

    async def report(self, job_id: str) -> JobRecord:
        record = await self._storage.call(jobs.get_job, job_id)
        if record.status in jobs.UNFINISHED and datetime.now(UTC) - record.updated_at > _LOST_AFTER:
            await self._fail(job_id, _lost("stopped or lost the database"))
            return await self.report(job_id)
        if record.status == "succeeded":
            result: Any = Parser().parse(record.outcome or b"")  # builds no objects for a large map
            await await_everywhere(result["version"])
        return record

    async def cancel(self, job_id: str) -> JobRecord:
        await self._storage.call(jobs.advance_job, job_id, "cancelled")
        record = await self.report(job_id)
        if record.status != "cancelled":
            raise Conflict("job_finished", f"The job has already {record.status}.")
        return record

    async def drain(self, seconds: float) -> None:
        if self._running:
            _, unfinished = await asyncio.wait(self._running, timeout=seconds)
            for task in unfinished:
                task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)

    async def _see_through(self, job: RunningJob, work: Work, resources: AsyncExitStack) -> None:
        # Without the database nothing can be recorded, and the job is later reported as lost.
        with suppress(Unavailable):
            try:
                async with resources:
                    result = await self._run_while_wanted(job, work)
                if result is not None:
                    await self._storage.call(jobs.advance_job, job.id, "succeeded", 1.0, result)
            except ServiceError as error:
                await self._fail(job.id, error)
            except asyncio.CancelledError:
                await self._fail(job.id, _lost("was shut down"))
                raise
            except Exception:
                logger.exception("job failed", extra={"job": job.id})
                await self._fail(job.id, internal_error())

    async def _run_while_wanted(self, job: RunningJob, work: Work) -> bytes | None:
        task = asyncio.ensure_future(work(job))
        quiet = 0.0
        try:
            while not (await asyncio.wait([task], timeout=_HEARTBEAT_SECONDS))[0]:
                quiet += _HEARTBEAT_SECONDS
                if job.status == "running" or quiet >= _QUEUED_HEARTBEAT_SECONDS:
                    quiet = 0.0
                    if not await self._still_wanted(job):
                        return None
            return task.result()
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    async def _still_wanted(self, job: RunningJob) -> bool:
        try:
            return await self._storage.call(jobs.advance_job, job.id, job.status, job.done)
        except Unavailable:
            return True

    async def _fail(self, job_id: str, error: ServiceError) -> None:
        problem = orjson.dumps(error.problem())
        await self._storage.call(jobs.advance_job, job_id, "failed", outcome=problem)


def _lost(how: str) -> Failed:
    return Failed("job_lost", f"The replica that ran this job {how}. Send the request again.")
