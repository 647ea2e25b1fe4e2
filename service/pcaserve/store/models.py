"""A model's row, whose lock puts all writes to one name in order."""

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from pcaserve.errors import NotFound, quote
from pcaserve.store.tables import models, versions


def no_such_model(model: str) -> NotFound:
    return NotFound(
        "model_not_found", f"There is no model {quote(model)}. GET /v1/models lists the models."
    )


def no_such_version(model: str, version: int) -> NotFound:
    return NotFound(
        "version_not_found",
        f"{model} has no version {version}. GET /v1/models/{model}/versions lists its versions.",
    )


def no_such_alias(model: str, alias: str) -> NotFound:
    return NotFound(
        "alias_not_found",
        f"{model} has no alias {quote(alias)}. Set it with PUT /v1/models/{model}/aliases/{alias}.",
    )


def lock_or_create(connection: sa.Connection, model: str) -> int:
    """Lock the name, new or not, and return the last version number it gave out."""
    dialect = sqlite if connection.dialect.name == "sqlite" else postgresql
    insert = dialect.insert(models).values(name=model, last_version=0)
    connection.execute(insert.on_conflict_do_nothing())
    last_version: int = connection.execute(_locking(model)).scalar_one()
    return last_version


def lock(connection: sa.Connection, model: str, version: int | None = None) -> None:
    """Lock the name, which must have a version, and this one where one is given."""
    connection.execute(_locking(model))
    stored = sa.exists().where(versions.c.model == model)
    if not connection.scalar(stored.select()):
        raise no_such_model(model)
    if version and not connection.scalar(stored.where(versions.c.version == version).select()):
        raise no_such_version(model, version)


def _locking(model: str) -> sa.Select[int]:
    return sa.select(models.c.last_version).where(models.c.name == model).with_for_update()
