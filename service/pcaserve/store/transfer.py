"""Copy a whole registry from one database into an empty one."""

import sqlalchemy as sa

from pcaserve.errors import Conflict, Invalid
from pcaserve.store import tables
from pcaserve.store.database import Database

_REGISTRY = (tables.clock, tables.models, tables.versions, tables.aliases, tables.events)


def copy_registry(source: Database, target: Database) -> dict[str, int]:
    """Copy all or nothing, as of one moment, and count the rows of each table."""
    if not source.exists():
        raise Invalid("invalid_setting", "The source holds no registry. Check its URL.")
    source.migrate()
    target.migrate()
    counts = dict.fromkeys((table.name for table in _REGISTRY), 0)
    with source.snapshot() as reader, target.write() as writer:
        if writer.scalar(tables.clock.delete().returning(tables.clock.c.tick)):
            raise Conflict(
                "database_not_empty", "The target already holds a registry. Give an empty database."
            )
        for table in _REGISTRY:
            # Versions can be large, so they pass through memory one at a time.
            at_once = 1 if table is tables.versions else 1000
            rows = reader.execute(sa.select(table).execution_options(yield_per=at_once))
            for batch in rows.mappings().partitions():
                writer.execute(table.insert(), [dict(row) for row in batch])
                counts[table.name] += len(batch)
    return counts
