"""Replicas come and go behind nginx, while the `load` fixture allows no failed score."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

from tests.calls import fit, ok, plant_rows, post, problem, promote, score
from tests.deploy.cluster import together
from tests.servers import wait_until


def test_a_rolling_restart_fails_no_score(cluster, load):
    # No pause between them: nginx still shuns the first when the second goes.
    for replica in cluster.replicas:
        assert replica.stop() == 0
        load.wait_for_answers()
        replica.start()


def test_killing_a_replica_fails_no_score(cluster, load):
    first, second = cluster.replicas
    # Frozen first, so that it is sure to die with requests that it has accepted.
    first.process.send_signal(signal.SIGSTOP)
    wait_until(load.is_stuck)
    first.kill()
    load.wait_for_answers()
    assert "502, 200" in {entry["replica_statuses"] for entry in cluster.nginx.log_entries()}

    first.start()
    second.kill()


def test_a_fit_that_a_dying_replica_accepted_is_not_sent_again(cluster):
    doomed, survivor = cluster.replicas
    doomed.process.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor() as threads:
        # nginx takes turns, so two go to each replica.
        path, rows = "once/versions", plant_rows(50)
        fits = [threads.submit(post, cluster.http, path, rows) for _ in range(4)]
        wait_until(lambda: sum(each.done() for each in fits) == 2, seconds=200)
        doomed.kill()
    lost = [each.result() for each in fits if each.result().status_code != 201]
    assert lost
    for reply in lost:
        problem(reply, 502, "no_reply")
    assert len(ok(survivor.http.get("/v1/models/once/versions"))["items"]) == 4 - len(lost)


def test_after_an_alias_move_the_other_replica_never_serves_the_old_version(cluster, load):
    fit(cluster.http, "pump")
    fit(cluster.http, "pump")
    rows = plant_rows(1)

    def move(alias):
        for turn in range(50):
            version = turn % 3 + 1
            writer, reader = cluster.replicas[turn % 2], cluster.replicas[1 - turn % 2]
            ok(promote(writer.http, "pump", version, alias))
            assert score(reader.http, f"pump@{alias}", rows)["version"] == version

    together(move, ["production", "staging", "canary", "shadow"])


def test_a_replica_that_was_paused_does_not_serve_what_it_remembers(cluster):
    writer, paused = cluster.replicas
    fit(writer.http, "pump")
    paused.process.send_signal(signal.SIGSTOP)
    ok(promote(writer.http, "pump", 1))
    with ThreadPoolExecutor() as threads:
        reply = threads.submit(score, paused.http, "pump", plant_rows(1))
        # Longer than a replica waits for its database before it does without.
        time.sleep(2.5)
        paused.process.send_signal(signal.SIGCONT)
    assert reply.result()["version"] == 1
