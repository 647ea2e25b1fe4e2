"""The log of writes: a model's history for people, and the feed that keeps replicas current."""

from collections import defaultdict
from datetime import UTC, datetime

import sqlalchemy as sa

from pcaserve.store.database import Database
from pcaserve.store.records import Action, Changes, Event, Targets
from pcaserve.store.tables import aliases, clock, events, versions

_CURRENT_TICK = sa.select(clock.c.tick)


def record(
    connection: sa.Connection, model: str, action: Action, **details: int | str | None
) -> None:
    """Log a write. Call it last in the transaction: it holds up every other write until commit."""
    tick = connection.scalar(clock.update().values(tick=clock.c.tick + 1).returning(clock.c.tick))
    event = {"tick": tick, "model": model, "at": datetime.now(UTC), "action": action}
    connection.execute(events.insert().values(**event, **details))


def list_events(database: Database, model: str, after: int, limit: int) -> list[Event]:
    query = events.select().where(events.c.model == model, events.c.tick > after)
    with database.read() as connection:
        rows = connection.execute(query.order_by(events.c.tick).limit(limit))
        return [Event(**row) for row in rows.mappings()]


def changes_since(database: Database, seen: int | None) -> Changes:
    """What changed after the tick `seen`; everything, when the caller has seen nothing yet."""
    with database.read() as connection:
        tick = connection.execute(_CURRENT_TICK).scalar_one()
        if tick == seen:
            return Changes(tick, {}, complete=False)

        # A clock that went back means a restored backup, of which the caller knows nothing.
        complete = seen is None or tick < seen
        changed = sa.select(events.c.model).where(events.c.tick > (0 if complete else seen))
        targets = defaultdict(
            Targets, {n: Targets() for n in connection.scalars(changed.distinct())}
        )
        # One statement, so that versions and aliases come from one moment.
        query = (
            sa.select(versions.c.model, versions.c.version, aliases.c.alias)
            .outerjoin(aliases)
            .where(versions.c.model.in_(changed))
        )
        for model, version, alias in connection.execute(query):
            targets[model].versions.add(version)
            if alias is not None:
                targets[model].aliases[alias] = version
        return Changes(tick, dict(targets), complete)
