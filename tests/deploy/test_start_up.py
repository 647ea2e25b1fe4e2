import psycopg
import pytest

from tests.calls import fit, ok, plant_rows, post, problem
from tests.deploy.cluster import Replica, readiness, together
from tests.servers import Postgres, wait_until


@pytest.fixture
def new_replica(tmp_path):
    replicas = []

    def new(database_url):
        replicas.append(Replica(tmp_path / f"replica{len(replicas)}", database_url))
        return replicas[-1]

    yield new
    for replica in replicas:
        replica.end()


def test_replicas_that_start_together_migrate_once(postgres, new_replica):
    url = postgres.new_database()
    replicas = [new_replica(url) for _ in range(3)]
    with psycopg.connect(url) as blocker:
        # Held until all have arrived, so that they really do meet.
        blocker.execute("SELECT pg_advisory_xact_lock(%s)", [int.from_bytes(b"pcaserve")])
        waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"

        def release():
            try:
                wait_until(lambda: blocker.execute(waiting).fetchone()[0] == len(replicas))
            finally:
                blocker.commit()

        together(lambda step: step(), [release, *(replica.start for replica in replicas)])

    with psycopg.connect(url) as connection:
        # Each migration would add a row.
        assert connection.execute("SELECT count(*) FROM clock").fetchone() == (1,)
    for replica in replicas:
        assert ok(replica.http.get("/v1/models"))["items"] == []
        assert {entry["level"] for entry in replica.log_entries()} <= {"info"}


def test_a_replica_that_starts_before_its_database_waits_for_it(request, new_replica):
    postgres = Postgres()
    request.addfinalizer(postgres.remove)
    url = postgres.start().new_database()
    postgres.stop()

    replica = new_replica(url).start(wait_for="/healthz")
    problem(replica.http.get("/readyz"), 503, "starting")
    problem(post(replica.http, "pump/score", plant_rows(1)), 503, "database_unavailable")

    postgres.start()
    wait_until(lambda: replica.http.get("/readyz").is_success)
    assert readiness(replica) == "ok"
    assert fit(replica.http, "pump")["version"] == 1
    # Every line of the log is JSON, also from before the database was there.
    assert "database failure" in {entry["message"] for entry in replica.log_entries()}
