"""PostgreSQL goes away, while the `load` fixture allows no failed score."""

import signal
import time

from tests.calls import fit, ok, plant_rows, post, problem, promote, score
from tests.deploy.cluster import readiness


def check_degraded(cluster, load):
    for replica in cluster.replicas:
        refused = promote(replica.http, "pump", 1)
        problem(refused, 503, "database_unavailable")
        assert refused.headers["retry-after"]
        assert readiness(replica) == "degraded"
        ok(replica.http.get("/healthz"))
    problem(post(cluster.http, "pump/versions", plant_rows()), 503, "database_unavailable")
    assert score(cluster.http, "pump", plant_rows(1))["version"] == 1
    load.wait_for_answers()


def check_recovered(cluster):
    cluster.wait_for_health("ok")
    # No write that was refused has been stored after all.
    history = ok(cluster.http.get("/v1/models/pump/history"))["items"]
    assert [event["action"] for event in history] == ["fit"]
    for writer, reader in (cluster.replicas, reversed(cluster.replicas)):
        version = fit(writer.http, "pump")["version"]
        assert score(reader.http, "pump", plant_rows(1))["version"] == version


def test_postgres_stopped_for_30_seconds(cluster, load):
    cluster.postgres.stop()
    end = time.monotonic() + 30
    while time.monotonic() < end:
        check_degraded(cluster, load)
    cluster.postgres.start()
    check_recovered(cluster)


def test_postgres_frozen(cluster, load):
    """Its connections stay open and silent, so only a deadline can tell."""
    cluster.postgres.signal(signal.SIGSTOP)
    try:
        for _ in range(10):
            check_degraded(cluster, load)
    finally:
        cluster.postgres.signal(signal.SIGCONT)
    check_recovered(cluster)


def test_a_model_that_only_one_replica_has_loaded_keeps_scoring(cluster):
    has_it, lacks_it = cluster.replicas
    fit(cluster.http, "rare")
    rows = plant_rows(1)
    expected = score(has_it.http, "rare", rows)
    ok(lacks_it.http.get("/v1/models"))
    cluster.postgres.stop()
    problem(post(lacks_it.http, "rare/score", rows), 503, "database_unavailable")
    for _ in range(6):
        assert score(cluster.http, "rare", rows) == expected
