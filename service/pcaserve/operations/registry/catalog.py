"""From a reference to an opened version, through a cache that is bounded in bytes."""

import asyncio
from collections import OrderedDict

from pcaserve.operations import metrics
from pcaserve.operations.references import Reference
from pcaserve.operations.registry.directory import Directory
from pcaserve.operations.registry.served import Served, open_version
from pcaserve.operations.registry.storage import Storage

_Key = tuple[str, int]


class Catalog:
    def __init__(self, storage: Storage, capacity: int) -> None:
        self.directory = Directory(storage.database, on_change=self._drop_deleted)
        self._storage = storage
        self._capacity = capacity
        self._cache: OrderedDict[_Key, Served] = OrderedDict()
        self._weight = 0
        self._loading: dict[_Key, asyncio.Task[Served]] = {}

    def peek(self, reference: Reference) -> Served | None:
        """The version, where it can be had without waiting."""
        version = self.directory.peek(reference)
        return self._cached((reference.model, version)) if version else None

    async def open(self, reference: Reference) -> Served:
        key = (reference.model, await self.directory.resolve(reference))
        if served := self._cached(key):
            return served
        if key not in self._loading:
            self._loading[key] = asyncio.create_task(self._load(key))
        # Shielded, because other requests may be waiting for the same load.
        return await asyncio.shield(self._loading[key])

    def _cached(self, key: _Key) -> Served | None:
        if served := self._cache.get(key):
            self._cache.move_to_end(key)
        return served

    async def _load(self, key: _Key) -> Served:
        try:
            await self.directory.require_database()
            served = await self._storage.call(open_version, *key)
        finally:
            del self._loading[key]
        metrics.CACHE_LOADS.inc()
        self._cache[key] = served
        self._weight += served.weight
        # The newest stays even if it alone is too heavy, or it would be loaded for each request.
        while self._weight > self._capacity and len(self._cache) > 1:
            self._drop(next(iter(self._cache)))
            metrics.CACHE_EVICTIONS.inc()
        self._report()
        return served

    def _drop_deleted(self) -> None:
        for key in [key for key in self._cache if not self.directory.holds(*key)]:
            self._drop(key)
        self._report()

    def _drop(self, key: _Key) -> None:
        self._weight -= self._cache.pop(key).weight

    def _report(self) -> None:
        metrics.CACHE_BYTES.set(self._weight)
        metrics.CACHE_VERSIONS.set(len(self._cache))
