"""Immutable, checksummed versions."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from pcaserve.errors import Conflict, Failed, Invalid, TooLarge, listing
from pcaserve.store import history, models
from pcaserve.store.codec import FORMAT
from pcaserve.store.database import Database
from pcaserve.store.records import Contents, Idempotency, Origin, VersionRecord
from pcaserve.store.tables import aliases, versions
from pcaserve.store.tables import models as model_rows

# Both databases refuse a row or a statement of about 1 GB.
MAX_VERSION_BYTES = 900_000_000

BeforeCommit = Callable[[sa.Connection, VersionRecord], None]

_RECORD = (versions.c.model, versions.c.version, versions.c.created_at, versions.c.facts)


def add_version(
    database: Database,
    model: str,
    contents: Contents,
    origin: Origin,
    idempotency: Idempotency | None = None,
    before_commit: BeforeCommit | None = None,
    parent: int | None = None,
) -> VersionRecord:
    """Store the contents under the next number, or return the version this key already made."""
    _check_size(contents)
    row = {
        **vars(contents),
        "format": FORMAT,
        "checksum": _checksum(contents.facts, contents.arrays),
        "lineage_checksum": _checksum(contents.lineage),
        "idempotency_key": idempotency and idempotency.key,
        "request_digest": idempotency and idempotency.request_digest,
    }
    with database.write() as connection:
        number = models.lock_or_create(connection, model) + 1
        added = idempotency and _made_with(connection, model, idempotency)
        if not added:
            if parent:
                # Or a version that was deleted meanwhile would come back, rows and all.
                models.lock(connection, model, parent)
            added = VersionRecord(model, number, datetime.now(UTC), contents.facts)
            connection.execute(versions.insert(), row | asdict(added))
            this_model = model_rows.update().where(model_rows.c.name == model)
            connection.execute(this_model.values(last_version=number))
            history.record(connection, model, origin, version=number)
        if before_commit:
            before_commit(connection, added)
        return added


def key_is_used(database: Database, model: str, key: str) -> bool:
    with database.read() as connection:
        return bool(connection.scalar(sa.exists().where(_with_key(model, key)).select()))


def replay(
    database: Database,
    model: str,
    idempotency: Idempotency,
    before_commit: BeforeCommit | None = None,
) -> VersionRecord:
    """The version that this key made, as `add_version` would return it."""
    with database.write() as connection:
        made = _made_with(connection, model, idempotency)
        if made is None:
            raise Conflict(
                "version_deleted", "The version of this key has just been deleted. Retry."
            )
        if before_commit:
            before_commit(connection, made)
        return made


def load_version(database: Database, model: str, version: int) -> tuple[VersionRecord, bytes]:
    """The version's record and its arrays."""
    row = _fetch(database, model, version, *_RECORD, versions.c.arrays, versions.c.checksum)
    if _checksum(row.facts, row.arrays) != row.checksum:
        raise damaged(model, version)
    return VersionRecord(model, version, row.created_at, row.facts), row.arrays


def load_lineage(database: Database, model: str, version: int) -> bytes:
    row = _fetch(database, model, version, versions.c.lineage, versions.c.lineage_checksum)
    if _checksum(row.lineage) != row.lineage_checksum:
        raise damaged(model, version)
    return bytes(row.lineage)


def list_versions(database: Database, model: str, after: int, limit: int) -> list[VersionRecord]:
    query = sa.select(*_RECORD).where(versions.c.model == model, versions.c.version > after)
    with database.read() as connection:
        rows = connection.execute(query.order_by(versions.c.version).limit(limit))
        return [VersionRecord(**row) for row in rows.mappings()]


def delete_versions(database: Database, model: str, version: int | None = None) -> None:
    """Delete one version, or all of them, unless an alias points there."""

    def chosen(table: sa.Table) -> sa.ColumnElement[bool]:
        of_model = table.c.model == model
        return of_model if version is None else of_model & (table.c.version == version)

    with database.write() as connection:
        models.lock(connection, model, version)
        if in_the_way := connection.scalars(
            sa.select(aliases.c.alias).where(chosen(aliases))
        ).all():
            raise Conflict(
                "alias_in_use",
                f"Still in use as {listing(sorted(in_the_way))}. Move or delete the alias first.",
            )
        connection.execute(versions.delete().where(chosen(versions)))
        history.record(
            connection, model, "delete_version" if version else "delete_model", version=version
        )


def damaged(model: str, version: int) -> Failed:
    return Failed(
        "damaged_version",
        f"The stored data of {model}@{version} is damaged. Use another version, fit again, "
        "or restore the database from a backup.",
    )


def _fetch(database: Database, model: str, version: int, *columns: sa.Column[Any]) -> sa.Row[Any]:
    query = sa.select(versions.c.format, *columns)
    with database.read() as connection:
        row = connection.execute(
            query.where(versions.c.model == model, versions.c.version == version)
        ).one_or_none()
    if row is None:
        raise models.no_such_version(model, version)
    if row.format != FORMAT:
        raise Failed(
            "newer_format",
            f"{model}@{version} has format {row.format}, and this release reads {FORMAT}. "
            "Upgrade pcaserve.",
        )
    return row


def _with_key(model: str, key: str) -> sa.ColumnElement[bool]:
    return (versions.c.model == model) & (versions.c.idempotency_key == key)


def _made_with(
    connection: sa.Connection, model: str, idempotency: Idempotency
) -> VersionRecord | None:
    query = sa.select(*_RECORD, versions.c.request_digest).where(_with_key(model, idempotency.key))
    row = connection.execute(query).one_or_none()
    if row is None:
        return None
    if row.request_digest != idempotency.request_digest:
        raise Invalid(
            "idempotency_key_reused",
            f"This Idempotency-Key made {model}@{row.version} from other data or options. "
            "Send a new key with a new request.",
        )
    return VersionRecord(model, row.version, row.created_at, row.facts)


def _check_size(contents: Contents) -> None:
    size = sum(map(len, vars(contents).values()))
    if size > MAX_VERSION_BYTES:
        raise TooLarge(
            "model_too_large",
            f"The version would take {size:,} bytes, and the limit is {MAX_VERSION_BYTES:,}. "
            "Keep fewer components or columns.",
        )


def _checksum(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        # SQLite keeps whatever type it is given, so a damaged cell need not be bytes.
        digest.update(part if isinstance(part, bytes) else b"")
    return digest.hexdigest()
