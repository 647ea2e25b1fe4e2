"""`kill -9` during fits loses no answered version and leaves none half-written."""

import itertools
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import psycopg
import pytest

from tests.calls import fit, ok, plant_rows, post, score
from tests.deploy.load import Load
from tests.servers import wait_until

WAITING_FOR_A_LOCK = "SELECT count(*) FROM pg_locks WHERE NOT granted"


def crash_replicas(cluster):
    """One at a time, so that scoring goes on."""
    for replica in cluster.replicas:
        replica.kill()
        replica.start()


def crash_postgres(cluster):
    cluster.postgres.signal(signal.SIGKILL)
    cluster.wait_for_health("degraded")
    cluster.postgres.start()
    cluster.wait_for_health("ok")


def check_whole(cluster, name, answered):
    """Every stored version loads and is in the history, and the answered ones are among them."""
    stored = ok(cluster.http.get(f"/v1/models/{name}/versions?limit=1000"))["items"]
    numbers = [each["version"] for each in stored]
    history = ok(cluster.http.get(f"/v1/models/{name}/history?limit=1000"))["items"]
    assert numbers == [event["version"] for event in history] == list(range(1, len(stored) + 1))
    for version in numbers:
        ok(cluster.http.get(f"/v1/models/{name}@{version}/sample"))
        for replica in cluster.replicas:
            score(replica.http, f"{name}@{version}", plant_rows(1))
    for description, rows in answered:
        assert stored[description["version"] - 1] == description
        parameters = ok(cluster.http.get(f"/v1/models/{name}@{description['version']}/parameters"))
        np.testing.assert_allclose(parameters["mean"], rows.mean(axis=0), atol=1e-9)
    return numbers


def test_crashes_in_a_stream_of_fits(cluster, load):
    answered, seeds = [], itertools.count()

    def fit_next(http):
        rows = plant_rows(100, seed=next(seeds))
        reply = post(http, "busy/versions", rows, detector="none")
        if reply.status_code not in (502, 503):
            answered.append((ok(reply, 201), rows))

    def wait_for_fits():
        wanted = len(answered) + 4
        wait_until(lambda: len(answered) >= wanted, seconds=120)

    with Load(cluster.nginx.url, fit_next, rate=8) as fits:
        for crash in (crash_postgres, crash_replicas):
            wait_for_fits()
            crash(cluster)
        wait_for_fits()
    assert not fits.failures
    check_whole(cluster, "busy", answered)


@pytest.mark.parametrize("victim", ["replica", "postgres"])
def test_a_crash_in_the_middle_of_storing_a_version(cluster, victim):
    replica, rows = cluster.replicas[0], plant_rows(seed=5)
    request = ("pump/versions", rows, {"Idempotency-Key": "interrupted"})
    with ThreadPoolExecutor() as threads, psycopg.connect(cluster.database_url) as blocker:
        # The history is written last, so the fit stops with its arrays in and not committed.
        blocker.execute("LOCK TABLE events IN SHARE MODE")
        interrupted = threads.submit(post, replica.http, *request)
        wait_until(lambda: blocker.execute(WAITING_FOR_A_LOCK).fetchone()[0], seconds=120)
        if victim == "replica":
            replica.process.kill()
            assert isinstance(interrupted.exception(), httpx.TransportError)
            replica.stop()
            replica.start()
        else:
            crash_postgres(cluster)
            assert interrupted.result().status_code == 503
        blocker.close()

    assert check_whole(cluster, "pump", []) == [1]
    retried = ok(post(cluster.http, *request), 201)
    assert check_whole(cluster, "pump", [(retried, rows)]) == [1, 2]
    assert fit(cluster.http, "pump")["version"] == 3
