"""Movable names for versions."""

from typing import Literal

import sqlalchemy as sa

from pcaserve.errors import Conflict
from pcaserve.store import history, models
from pcaserve.store.database import Database
from pcaserve.store.tables import aliases


def set_alias(
    database: Database,
    model: str,
    alias: str,
    version: int,
    expected: int | Literal["any"] | None = "any",
) -> int | None:
    """Point the alias at the version if it is now at `expected` (None: unset); say where it was."""
    with database.write() as connection:
        models.lock(connection, model, version)
        previous = _remove(connection, model, alias)
        if expected not in ("any", previous):
            now = f"points to version {previous}" if previous else "is not set"
            raise Conflict(
                "alias_moved",
                f"{model}@{alias} {now}, which is not what expected_version says. "
                "Look at the history, then try again.",
            )
        connection.execute(aliases.insert().values(model=model, alias=alias, version=version))
        if previous != version:
            history.record(
                connection,
                model,
                "set_alias",
                alias=alias,
                version=version,
                previous_version=previous,
            )
        return previous


def delete_alias(database: Database, model: str, alias: str) -> None:
    with database.write() as connection:
        models.lock(connection, model)
        previous = _remove(connection, model, alias)
        if previous is None:
            raise models.no_such_alias(model, alias)
        history.record(connection, model, "delete_alias", alias=alias, previous_version=previous)


def _remove(connection: sa.Connection, model: str, alias: str) -> int | None:
    delete = aliases.delete().where(aliases.c.model == model, aliases.c.alias == alias)
    previous: int | None = connection.scalar(delete.returning(aliases.c.version))
    return previous
