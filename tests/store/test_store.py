"""The store on its own, on both databases."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from pcaserve.errors import Conflict, Failed, NotFound
from pcaserve.store import aliases, history, jobs, tables, versions
from pcaserve.store.database import Database
from pcaserve.store.records import Contents, Targets

CONTENTS = Contents(b"facts", b"arrays\0", b"lineage")


@pytest.fixture
def database(database_url):
    with closing(Database(database_url)) as opened:
        opened.migrate()
        yield opened


def add(database, model="pump", **more):
    return versions.add_version(database, model, CONTENTS, "fit", **more).version


def test_the_migrations_build_the_schema_that_the_code_expects(database):
    with database.read() as connection:
        context = MigrationContext.configure(connection, opts={"compare_type": False})
        assert context.get_current_revision() == tables.SCHEMA_REVISION
        assert compare_metadata(context, tables.metadata) == []


@pytest.mark.parametrize(
    "change", ["alembic_version SET version_num = '9999'", "versions SET format = 99"]
)
def test_what_a_later_release_wrote_is_refused(database, change):
    add(database)
    with database.write() as connection:
        connection.execute(sa.text(f"UPDATE {change}"))
    with pytest.raises(Failed, match="Upgrade"):
        database.migrate() or versions.load_version(database, "pump", 1)


def test_a_version_comes_back_as_it_was_stored(database):
    added = versions.add_version(database, "pump", CONTENTS, "fit")
    assert versions.load_version(database, "pump", 1) == (added, CONTENTS.arrays)
    assert versions.load_lineage(database, "pump", 1) == CONTENTS.lineage


def test_a_failed_transaction_leaves_nothing(database):
    def cancelled(_connection, _record):
        raise Conflict("job_finished", "cancelled")

    with pytest.raises(Conflict):
        add(database, before_commit=cancelled)
    assert history.changes_since(database, None).targets == {}
    assert add(database) == 1


def test_a_follower_misses_no_concurrent_write(database):
    seen, known = None, {}
    with ThreadPoolExecutor(6) as pool:
        writes = [pool.submit(add, database, f"m{number % 5}") for number in range(60)]
        finished = False
        while not finished:
            finished = all(write.done() for write in writes)
            changes = history.changes_since(database, seen)
            seen, known = changes.tick, known | changes.targets
    assert known == {f"m{number}": Targets(set(range(1, 13))) for number in range(5)}


def test_an_alias_and_a_deletion_never_both_win(database):
    with ThreadPoolExecutor(2) as pool:
        for turn in range(20):
            version = add(database)
            racers = (
                pool.submit(aliases.set_alias, database, "pump", f"a{turn}", version),
                pool.submit(versions.delete_versions, database, "pump", version),
            )
            (loss,) = (racer.exception() for racer in racers if racer.exception())
            assert isinstance(loss, Conflict | NotFound)


def test_a_job_ends_once(database):
    job = jobs.create_job(database, "pump")
    assert jobs.advance_job(database, job.id, "running", 0.5)
    assert jobs.advance_job(database, job.id, "cancelled")
    assert not jobs.advance_job(database, job.id, "succeeded", 1.0, b"{}")
    ended = jobs.get_job(database, job.id)
    assert (ended.status, ended.progress, ended.outcome) == ("cancelled", 0.5, None)
