"""Job records, which let any replica report or cancel work that another one runs."""

import secrets
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from pcaserve.errors import NotFound
from pcaserve.store.database import Database
from pcaserve.store.records import JobRecord, JobStatus
from pcaserve.store.tables import jobs

ID_PATTERN = "[0-9a-f]{32}"
KEPT_FOR = timedelta(days=7)
UNFINISHED: tuple[JobStatus, ...] = ("queued", "running")


def no_such_job() -> NotFound:
    return NotFound("job_not_found", f"There is no such job. Jobs are kept {KEPT_FOR.days} days.")


def create_job(database: Database, model: str) -> JobRecord:
    now = datetime.now(UTC)
    job = JobRecord(secrets.token_hex(16), model, "queued", 0.0, now, now, None)
    with database.write() as connection:
        connection.execute(jobs.delete().where(jobs.c.updated_at < now - KEPT_FOR))
        connection.execute(jobs.insert(), vars(job))
    return job


def get_job(database: Database, job_id: str) -> JobRecord:
    with database.read() as connection:
        row = connection.execute(jobs.select().where(jobs.c.id == job_id)).mappings().one_or_none()
    if row is None:
        raise no_such_job()
    return JobRecord(**row)


def advance_job(
    database: Database,
    job_id: str,
    status: JobStatus,
    progress: float | None = None,
    outcome: bytes | None = None,
) -> bool:
    with database.write() as connection:
        return advance_job_within(connection, job_id, status, progress, outcome)


def advance_job_within(
    connection: sa.Connection,
    job_id: str,
    status: JobStatus,
    progress: float | None = None,
    outcome: bytes | None = None,
) -> bool:
    """Change an unfinished job, and say whether it was one: a job ends exactly once."""
    update = jobs.update().where(jobs.c.id == job_id, jobs.c.status.in_(UNFINISHED))
    update = update.values(
        status=status,
        progress=jobs.c.progress if progress is None else progress,
        outcome=outcome,
        updated_at=datetime.now(UTC),
    )
    return connection.execute(update).rowcount == 1
