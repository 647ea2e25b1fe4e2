"""The operations, wired together, with their start and their end."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path

from pcaserve.errors import Unavailable
from pcaserve.formats.body import Limits
from pcaserve.operations import compatibility, metrics
from pcaserve.operations.options import ParameterOptions
from pcaserve.operations.portable import archive
from pcaserve.operations.references import Reference
from pcaserve.operations.registry import inspection
from pcaserve.operations.registry.catalog import Catalog
from pcaserve.operations.registry.management import Registry
from pcaserve.operations.registry.served import Served
from pcaserve.operations.registry.storage import Storage
from pcaserve.operations.runtime.jobs import Jobs
from pcaserve.operations.runtime.resources import usable_cpus
from pcaserve.operations.runtime.scratch import owned_folder
from pcaserve.operations.runtime.worker_process import Deferred
from pcaserve.operations.runtime.workers import WorkerPool, ignore_progress
from pcaserve.operations.scoring.scorer import Scorer
from pcaserve.operations.training.trainer import Trainer
from pcaserve.settings import Settings
from pcaserve.store.database import Database

logger = logging.getLogger(__name__)

_RECONNECT_SECONDS = 0.5
# JSON for this many numbers is written in a few milliseconds.
_LOOP_CELLS = 200_000


class Service:
    def __init__(self, settings: Settings, storage: Storage, scratch: Path) -> None:
        limits = Limits.of(settings)
        cpus = usable_cpus()
        fits = WorkerPool("fits", settings.max_fits, settings.max_queued_fits, cpus)
        batches = WorkerPool("batches", settings.max_batches, settings.max_queued_batches, cpus)
        counters = metrics.CountersByModel(settings.max_metric_models)

        self.settings = settings
        self.scratch = scratch
        self.catalog = Catalog(storage, settings.cache_bytes)
        self.directory = self.catalog.directory
        self.registry = Registry(storage, self.catalog)
        self.jobs = Jobs(storage)
        self.trainer = Trainer(self.registry, self.jobs, fits, limits, scratch)
        self.scorer = Scorer(batches, settings.max_batches, limits, counters)

    async def parameters(self, reference: Reference, options: ParameterOptions) -> bytes:
        served = await self.catalog.open(reference)
        write = partial(inspection.parameters, served, options)
        if inspection.parameter_cells(served, options) <= _LOOP_CELLS:
            return write(ignore_progress)
        return await self.scorer.pool.admit_and_run(write)

    async def export(self, reference: Reference, as_onnx: bool) -> tuple[Served, bytes]:
        served = await self.catalog.open(reference)
        if as_onnx:
            compatibility.check_onnx(served.facts)
            write = partial(Deferred("pcaserve.operations.portable.onnx_export", "export"), served)
            return served, await self.scorer.pool.admit_and_run(write)
        return served, await self.registry.call(archive.export, served.record)

    async def sample(self, reference: Reference) -> bytes:
        served, lineage = await self.registry.open_with_lineage(reference)
        return await asyncio.to_thread(inspection.sample, served, lineage)


@asynccontextmanager
async def running_service(settings: Settings) -> AsyncIterator[Service]:
    with (
        owned_folder(settings.scratch_dir) as scratch,
        closing(Database(settings.database_url.get_secret_value())) as database,
        closing(Storage(database)) as storage,
    ):
        service = Service(settings, storage, scratch)
        await _connect(service, storage)
        following = asyncio.create_task(_follow_database(service, storage))
        try:
            yield service
        finally:
            await service.jobs.drain(settings.drain_seconds)
            following.cancel()
            service.directory.close()
            await service.trainer.pool.close()
            await service.scorer.close()


async def _connect(service: Service, storage: Storage) -> None:
    with suppress(Unavailable):
        await storage.call(Database.migrate)
        await service.directory.renew()


async def _follow_database(service: Service, storage: Storage) -> None:
    """A replica that starts before its database is alive but not ready, and keeps trying."""
    while True:
        try:
            if service.directory.loaded:
                await service.directory.keep_current()
            await asyncio.sleep(_RECONNECT_SECONDS)
            await _connect(service, storage)
        except Exception:
            logger.exception("could not follow the database")
            await asyncio.sleep(_RECONNECT_SECONDS)
