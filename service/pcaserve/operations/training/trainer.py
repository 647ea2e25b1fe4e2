"""Runs a plan: queue it, take its upload, make the version in a worker process, and store it."""

import asyncio
import hashlib
import logging
import pickle
import re
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from functools import partial
from pathlib import Path
from time import monotonic

import sqlalchemy as sa

from pcaserve.errors import Invalid, ServiceError
from pcaserve.formats.body import Limits
from pcaserve.operations import metrics
from pcaserve.operations.description import Description, DryRun
from pcaserve.operations.options import FitOptions
from pcaserve.operations.registry.directory import await_everywhere
from pcaserve.operations.registry.management import Registry
from pcaserve.operations.runtime.jobs import Jobs, RunningJob
from pcaserve.operations.runtime.uploads import Incoming, Upload, Workspace
from pcaserve.operations.runtime.worker_process import Deferred
from pcaserve.operations.runtime.workers import WorkerPool, ignore_progress
from pcaserve.operations.training.plans import TRAINING, Made, Plan
from pcaserve.pca.rows import Progress
from pcaserve.store import versions
from pcaserve.store.records import Idempotency, JobRecord, VersionRecord

logger = logging.getLogger(__name__)

IDEMPOTENCY_KEY_PATTERN = r"[ -~]{1,255}"
# Uploads may wait long in the queue, so all but small ones wait on disk.
_MEMORY_LIMIT = 1 << 20


class Trainer:
    def __init__(
        self, registry: Registry, jobs: Jobs, pool: WorkerPool, limits: Limits, scratch: Path
    ) -> None:
        self.pool = pool
        self._registry = registry
        self._jobs = jobs
        self._limits = limits
        self._scratch = scratch

    async def run(self, plan: Plan, incoming: Incoming, key: str | None) -> Description:
        await self._check(key)
        async with AsyncExitStack() as resources:
            upload = await self.receive(incoming, resources)
            record = await self._make_version(plan, upload, key)
        await await_everywhere(record.version)
        return self._registry.describe_record(record)

    async def start(self, plan: Plan, incoming: Incoming, key: str | None) -> JobRecord:
        async def work(job: RunningJob) -> None:
            def succeed(connection: sa.Connection, record: VersionRecord) -> None:
                description = self._registry.describe_record(record)
                job.succeed_within(connection, description.model_dump_json().encode())

            await self._make_version(plan, upload, key, job.progress, succeed)

        await self._check(key)
        async with AsyncExitStack() as resources:
            upload = await self.receive(incoming, resources)
            return await self._jobs.start(plan.reference.model, work, resources)

    async def dry_run(self, model: str, options: FitOptions, incoming: Incoming) -> DryRun:
        async with AsyncExitStack() as resources:
            upload = await self.receive(incoming, resources)
            report: DryRun = await self.pool.run(
                partial(Deferred(TRAINING, "dry_run"), model, options, upload)
            )
            return report

    async def receive(self, incoming: Incoming, resources: AsyncExitStack) -> Upload:
        """Take a place in the queue and then the upload; `resources` frees both."""
        resources.enter_context(self.pool.admission())
        workspace = Workspace(self._scratch)
        resources.push_async_callback(workspace.remove)
        body = await workspace.receive(incoming, _MEMORY_LIMIT)
        return Upload(body, self._limits, workspace.subfolder())

    async def _check(self, key: str | None) -> None:
        if key is not None and not re.fullmatch(IDEMPOTENCY_KEY_PATTERN, key):
            raise Invalid("invalid_header", "Idempotency-Key takes 1 to 255 ASCII characters.")
        await self._registry.directory.require_database()

    async def _make_version(
        self,
        plan: Plan,
        upload: Upload,
        key: str | None,
        progress: Progress = ignore_progress,
        before_commit: versions.BeforeCommit | None = None,
    ) -> VersionRecord:
        model, call = plan.reference.model, self._registry.call
        is_retry = key is not None and await call(versions.key_is_used, model, key)
        if key and is_retry:
            digest = await self.pool.run(partial(_digest, upload), progress)
            return await call(
                versions.replay, model, _idempotency(plan, key, digest), before_commit
            )

        with _measured():
            path = await self.pool.run(partial(_make_to_file, plan, upload), progress)
            made = await asyncio.to_thread(_read_made, path)
            idempotency = _idempotency(plan, key, made.upload_digest) if key else None
            record = await call(
                versions.add_version,
                model,
                made.contents,
                plan.origin,
                idempotency,
                before_commit,
                plan.parent,
            )
        logger.info("stored", extra={"model": model, "version": record.version, "by": plan.origin})
        return record


def _make_to_file(plan: Plan, upload: Upload, progress: Progress) -> Path:
    """Through the worker's pipe, a large version would be in memory four times over."""
    made, path = plan.make(upload, progress), upload.scratch / "made"
    with path.open("wb") as file:
        pickle.dump(made, file)
    return path


def _read_made(path: Path) -> Made:
    with path.open("rb") as file:
        made: Made = pickle.load(file)
    return made


def _digest(upload: Upload, _progress: Progress) -> str:
    return upload.digest()


def _idempotency(plan: Plan, key: str, upload_digest: str) -> Idempotency:
    # The reference as it was written: a retry of `pump/update` finds `pump` already moved on.
    request = (plan.origin, plan.reference, plan.asked.model_dump_json(), upload_digest)
    return Idempotency(key, hashlib.sha256(repr(request).encode()).hexdigest())


@contextmanager
def _measured() -> Iterator[None]:
    started, outcome = monotonic(), "failed"
    try:
        yield
    except asyncio.CancelledError:
        outcome = "cancelled"
        raise
    except ServiceError as error:
        outcome = "refused" if error.status < 500 else "failed"
        raise
    else:
        outcome = "succeeded"
        metrics.FIT_SECONDS.observe(monotonic() - started)
    finally:
        metrics.FITS.labels(outcome).inc()
