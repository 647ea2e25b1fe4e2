"""The current schema. A change here needs a migration, and a new `SCHEMA_REVISION`."""

from datetime import UTC, datetime

import sqlalchemy as sa

SCHEMA_REVISION = "0001"


class UtcTime(sa.TypeDecorator[datetime]):
    """Stored without a zone, which SQLite cannot keep, and always read back as UTC."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


metadata = sa.MetaData()

# One row. Each write takes the next tick and holds the row until it commits, so ticks become
# visible in order and "everything after tick n" misses nothing.
clock = sa.Table("clock", metadata, sa.Column("tick", sa.BigInteger, nullable=False))

# A row outlives its model's deletion, so that a version number is never used twice.
models = sa.Table(
    "models",
    metadata,
    sa.Column("name", sa.String(64), primary_key=True),
    sa.Column("last_version", sa.Integer, nullable=False),
)

versions = sa.Table(
    "versions",
    metadata,
    sa.Column("model", sa.String(64), sa.ForeignKey("models.name"), primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("created_at", UtcTime, nullable=False),
    sa.Column("idempotency_key", sa.String(255)),
    sa.Column("request_digest", sa.String(64)),
    sa.Column("format", sa.Integer, nullable=False),
    sa.Column("checksum", sa.String(64), nullable=False),
    sa.Column("lineage_checksum", sa.String(64), nullable=False),
    # Smallest first: SQLite reads through every earlier column to reach a later one.
    sa.Column("facts", sa.LargeBinary, nullable=False),
    sa.Column("arrays", sa.LargeBinary, nullable=False),
    sa.Column("lineage", sa.LargeBinary, nullable=False),
    sa.UniqueConstraint("model", "idempotency_key", name="one_version_per_key"),
)

aliases = sa.Table(
    "aliases",
    metadata,
    sa.Column("model", sa.String(64), primary_key=True),
    sa.Column("alias", sa.String(64), primary_key=True),
    sa.Column("version", sa.Integer, nullable=False),
    sa.ForeignKeyConstraint(["model", "version"], ["versions.model", "versions.version"]),
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("tick", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("model", sa.String(64), nullable=False),
    sa.Column("at", UtcTime, nullable=False),
    sa.Column("action", sa.String(32), nullable=False),
    sa.Column("version", sa.Integer),
    sa.Column("alias", sa.String(64)),
    sa.Column("previous_version", sa.Integer),
    sa.Index("events_by_model", "model", "tick"),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("model", sa.String(64), nullable=False),
    sa.Column("status", sa.String(16), nullable=False),
    sa.Column("progress", sa.Float, nullable=False),
    sa.Column("created_at", UtcTime, nullable=False),
    sa.Column("updated_at", UtcTime, nullable=False),
    sa.Column("outcome", sa.LargeBinary),
    sa.Index("jobs_by_age", "updated_at"),
)
