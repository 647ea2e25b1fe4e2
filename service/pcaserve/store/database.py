"""Connections, transactions and migration: all that differs between SQLite and PostgreSQL."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

from pcaserve.errors import Failed, Invalid, Unavailable
from pcaserve.store.tables import SCHEMA_REVISION

logger = logging.getLogger(__name__)

_SQLITE_LOCK_WAIT_SECONDS = 30
_MIGRATION_LOCK = int.from_bytes(b"pcaserve")
# A lost server must be noticed in seconds, not after the kernel's quarter of an hour.
_POSTGRES_DEFAULTS = {
    "connect_timeout": "3",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "tcp_user_timeout": "10000",
    "application_name": "pcaserve",
}


def database_unavailable() -> Unavailable:
    return Unavailable(
        "database_unavailable",
        "The database cannot be reached or written to. Loaded models still score; retry shortly.",
    )


class Database:
    def __init__(self, url: str) -> None:
        self._engine = _create_engine(url)
        self._reader = self._engine.execution_options(isolation_level="AUTOCOMMIT")
        self.failure = ""
        self.is_sqlite = self._engine.dialect.name == "sqlite"

    def read(self) -> AbstractContextManager[sa.Connection]:
        """A connection on which each statement sees all that was committed before it."""
        return self._connect(self._reader)

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """A connection on which all statements see the same moment, while writes go on."""
        with self._connect(self._engine) as connection, connection.begin():
            connection.exec_driver_sql(
                "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        with self._connect(self._engine) as connection, connection.begin():
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                # Or a replica that vanished mid-write would hold its locks for hours.
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '60s'")
            yield connection

    def exists(self) -> bool:
        if self.is_sqlite and not Path(self._engine.url.database or "").exists():
            return False  # connecting would create the file
        with self.read() as connection:
            return bool(_stored_revision(connection))

    def migrate(self) -> None:
        """Bring the schema up to date. Of several processes that start together, one does it."""
        with self.write() as connection:
            if not self.is_sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            revision = _stored_revision(connection)
            if revision > SCHEMA_REVISION:
                raise Failed(
                    "newer_format",
                    f"The database has schema {revision}, from a later release. Upgrade pcaserve.",
                )
            if revision < SCHEMA_REVISION:
                _upgrade(connection)
                logger.info("migrated the database", extra={"schema": SCHEMA_REVISION})

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _connect(self, engine: sa.Engine) -> Iterator[sa.Connection]:
        try:
            with engine.connect() as connection:
                yield connection
        except (sa.exc.IntegrityError, sa.exc.DataError):
            raise
        except sa.exc.DBAPIError as error:
            # Once for each cause: an outage is met many times a second.
            if (failure := str(error.orig)) != self.failure:
                logger.warning("database failure", extra={"cause": failure})
            self.failure = failure
            raise database_unavailable() from error
        self.failure = ""


def _create_engine(text: str) -> sa.Engine:
    scheme, _, rest = text.partition("://")
    # Callers' thread pools bound the connections, so the pool itself never makes one wait.
    shared = {"max_overflow": -1, "hide_parameters": True}
    if scheme in {"postgres", "postgresql", "postgresql+psycopg"}:
        with suppress(ValueError):  # a port that is no number
            url = sa.make_url(f"postgresql+psycopg://{rest}")
            return sa.create_engine(url.set(query={**_POSTGRES_DEFAULTS, **url.query}), **shared)
    if scheme == "sqlite" and rest.startswith("/") and rest not in {"/", "/:memory:"}:
        engine = sa.create_engine(
            text, connect_args={"timeout": _SQLITE_LOCK_WAIT_SECONDS}, **shared
        )
        sa.event.listen(engine, "connect", _configure_sqlite)
        return engine
    raise Invalid(
        "invalid_setting",
        "A database URL is sqlite:///FILE or postgresql://USER@HOST:PORT/DATABASE.",
    )


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    # Large pages halve the time to store and load a version. Only a new file takes the size.
    connection.executescript(
        "PRAGMA page_size=32768; "
        "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON;"
    )


def _stored_revision(connection: sa.Connection) -> str:
    if not sa.inspect(connection).has_table("alembic_version"):
        return ""
    return str(connection.scalar(sa.text("SELECT version_num FROM alembic_version")))


def _upgrade(connection: sa.Connection) -> None:
    # Imported here because most starts have nothing to migrate, and Alembic is slow to load.
    from alembic import command, config

    alembic = config.Config(attributes={"connection": connection})
    alembic.set_main_option("script_location", "pcaserve.store:migrations")
    command.upgrade(alembic, "head")
