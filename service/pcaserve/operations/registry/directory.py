"""What every reference points at, held in memory on a short lease.

A worker trusts its copy for `LEASE_SECONDS` after it last asked the database, and asks again well
before that. A write waits one lease before it answers, so by then every worker either has the
change or knows that it must ask. A worker that cannot reach the database keeps its last copy.
"""

import asyncio
import math
from collections.abc import Callable
from time import monotonic

from pcaserve.errors import NotFound, Unavailable
from pcaserve.operations import metrics
from pcaserve.operations.references import DEFAULT_ALIAS, LATEST, Reference
from pcaserve.operations.registry.storage import Storage
from pcaserve.store import history, models
from pcaserve.store.database import Database, database_unavailable
from pcaserve.store.records import Changes, Targets

LEASE_SECONDS = 0.12
_RENEWALS_PER_LEASE = 3
# A database that takes longer than this over one tiny query counts as unreachable.
_PATIENCE_SECONDS = 2.0
# Spent in steps, so that a pause of this process costs one step and is not blamed on the database.
_PATIENCE_STEPS = 10


async def outlast_leases() -> None:
    # The margin covers timers that round down and clocks that run at slightly different rates.
    await asyncio.sleep(LEASE_SECONDS * 1.05)


async def await_everywhere(new_version: int) -> None:
    """Wait until any replica would serve it. None can hold an older target for a name's first."""
    if new_version > 1:
        await outlast_leases()


class Directory:
    def __init__(self, database: Database, on_change: Callable[[], None]) -> None:
        # A thread of its own, so that renewals never queue behind writes.
        self._storage = Storage(database, connections=1)
        self._on_change = on_change
        self._targets: dict[str, Targets] = {}
        self._versions: dict[str, dict[int | str | None, int]] = {}
        self._tick: int | None = None
        self._as_of = -math.inf
        self._renewal: asyncio.Task[None] | None = None
        self.degraded = False
        self.loaded = False

    def peek(self, reference: Reference) -> int | None:
        """The version, where it is known without waiting."""
        if monotonic() - self._as_of > LEASE_SECONDS and not self.degraded:
            return None
        versions = self._versions.get(reference.model)
        return versions.get(reference.target) if versions else None

    async def resolve(self, reference: Reference) -> int:
        if version := self.peek(reference):
            return version
        model, target = reference
        await self.targets_of(model)
        if version := self._versions[model].get(target):
            return version
        if isinstance(target, int):
            raise self._absent(models.no_such_version(model, target))
        raise self._absent(models.no_such_alias(model, str(target)))

    async def targets_of(self, model: str) -> Targets:
        if targets := (await self.everything()).get(model):
            return targets
        raise self._absent(models.no_such_model(model))

    async def everything(self) -> dict[str, Targets]:
        """Every name's targets, as of this call unless the database is out of reach."""
        asked = monotonic()
        while self.loaded and self._as_of < asked and not self.degraded:
            await self.renew()
        if not self.loaded:
            raise database_unavailable()
        return self._targets

    def aliases_of(self, model: str, version: int) -> list[str]:
        aliases = self._targets.get(model, Targets()).aliases
        return sorted(alias for alias, target in aliases.items() if target == version)

    def default_version(self, model: str) -> int:
        return self._versions[model][None]

    def holds(self, model: str, version: int) -> bool:
        return version in self._versions.get(model, ())

    async def require_database(self) -> None:
        """Refuse what would otherwise wait on a database that is gone or frozen."""
        if self.degraded and self._renewal and self._renewal.done():
            await self.renew()
        await self.everything()
        if self.degraded:
            raise database_unavailable()

    async def keep_current(self) -> None:
        while True:
            await asyncio.sleep(LEASE_SECONDS / _RENEWALS_PER_LEASE)
            await self.renew()
            metrics.DEGRADED.set(self.degraded)

    async def renew(self) -> None:
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._fetch())
        renewal = self._renewal
        for _ in range(_PATIENCE_STEPS):
            await asyncio.wait([renewal], timeout=_PATIENCE_SECONDS / _PATIENCE_STEPS)
            if renewal.done():
                return renewal.result()
        self.degraded = True
        return None

    def close(self) -> None:
        self._storage.close()

    async def _fetch(self) -> None:
        asked = monotonic()
        try:
            changes = await self._storage.call(history.changes_since, self._tick)
        except Unavailable:
            self.degraded = True
            return
        if changes.tick != self._tick:
            self._apply(changes)
        self._as_of, self.degraded, self.loaded = asked, False, True

    def _apply(self, changes: Changes) -> None:
        if changes.complete:
            self._targets.clear()
            self._versions.clear()
            # After a restore, a cached number may stand for another model.
            self._on_change()
        for model, targets in changes.targets.items():
            self._targets.pop(model, None)
            self._versions.pop(model, None)
            if targets.versions:
                self._targets[model] = targets
                self._versions[model] = _versions_by_target(targets)
        self._tick = changes.tick
        self._on_change()

    def _absent(self, not_found: NotFound) -> NotFound | Unavailable:
        """A copy that could not be renewed is no proof that something does not exist."""
        return database_unavailable() if self.degraded else not_found


def _versions_by_target(targets: Targets) -> dict[int | str | None, int]:
    latest = max(targets.versions)
    by_target: dict[int | str | None, int] = {version: version for version in targets.versions}
    by_target.update(targets.aliases.items())
    return by_target | {LATEST: latest, None: targets.aliases.get(DEFAULT_ALIAS, latest)}
