"""Look at models, move aliases, delete."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, ClassVar, Concatenate, Literal

from pydantic import BaseModel, Field, ValidationError

from pcaserve.operations.description import Description, VersionIdentity, describe
from pcaserve.operations.options import Options
from pcaserve.operations.references import MAX_VERSION, Reference
from pcaserve.operations.registry.catalog import Catalog
from pcaserve.operations.registry.directory import outlast_leases
from pcaserve.operations.registry.served import Served
from pcaserve.operations.registry.storage import Arguments, Result, Storage
from pcaserve.store import aliases, history, versions
from pcaserve.store.database import Database
from pcaserve.store.records import Event, VersionRecord

_Version = Annotated[int, Field(ge=1, le=MAX_VERSION, strict=True)]


class AliasMove(Options):
    noun: ClassVar[str] = "key"

    version: _Version = Field(examples=[1])
    expected_version: _Version | None = Field(
        None, description="Move only if the alias points here now; `null`: only if it is not set."
    )


class Alias(VersionIdentity):
    alias: str
    previous_version: int | None


class ModelEntry(BaseModel):
    model: str
    version: int = Field(description="The version that the bare name stands for.")
    latest_version: int
    n_versions: int
    aliases: dict[str, int]


class DamagedVersion(VersionIdentity):
    created_at: datetime
    damaged: Literal[True] = True


class Registry:
    def __init__(self, storage: Storage, catalog: Catalog) -> None:
        self.directory = catalog.directory
        self._storage = storage
        self._catalog = catalog

    async def call(
        self,
        function: Callable[Concatenate[Database, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        await self.directory.require_database()
        return await self._storage.call(function, *args, **kwargs)

    async def describe(self, reference: Reference) -> Description:
        return self.describe_record((await self._catalog.open(reference)).record)

    def describe_record(self, record: VersionRecord) -> Description:
        return describe(record, self.directory.aliases_of(record.model, record.version))

    async def open_with_lineage(self, reference: Reference) -> tuple[Served, bytes]:
        served = await self._catalog.open(reference)
        return served, await self.call(
            versions.load_lineage, reference.model, served.record.version
        )

    async def list_models(self, after: str, limit: int) -> list[ModelEntry]:
        targets = await self.directory.everything()
        return [
            ModelEntry(
                model=name,
                version=self.directory.default_version(name),
                latest_version=max(targets[name].versions),
                n_versions=len(targets[name].versions),
                aliases=targets[name].aliases,
            )
            for name in sorted(name for name in targets if name > after)[:limit]
        ]

    async def list_versions(
        self, model: str, after: int, limit: int
    ) -> list[Description | DamagedVersion]:
        await self.directory.targets_of(model)
        records = await self.call(versions.list_versions, model, after, limit)
        return [self._listed(record) for record in records]

    async def list_events(self, model: str, after: int, limit: int) -> list[Event]:
        events = await self.call(history.list_events, model, after, limit)
        # A deleted model keeps its history, so only a name without any is unknown.
        if not events and not after:
            await self.directory.targets_of(model)
        return events

    async def set_alias(self, model: str, alias: str, move: AliasMove) -> Alias:
        conditional = "expected_version" in move.model_fields_set
        expected: int | Literal["any"] | None = move.expected_version if conditional else "any"
        previous = await self.call(aliases.set_alias, model, alias, move.version, expected)
        await outlast_leases()
        return Alias(model=model, version=move.version, alias=alias, previous_version=previous)

    async def delete_alias(self, model: str, alias: str) -> None:
        await self.call(aliases.delete_alias, model, alias)
        await outlast_leases()

    async def delete(self, model: str, version: int | None = None) -> None:
        await self.call(versions.delete_versions, model, version)
        await outlast_leases()

    def _listed(self, record: VersionRecord) -> Description | DamagedVersion:
        try:
            return self.describe_record(record)
        except ValidationError:
            return DamagedVersion(
                model=record.model, version=record.version, created_at=record.created_at
            )
