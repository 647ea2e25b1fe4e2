"""Long work: jobs, the queue, worker processes that die, and temporary files."""

import resource
import signal
import socket
import sqlite3

import psutil
import pytest

from tests.calls import fit, ok, plant_rows, post, problem, score
from tests.servers import wait_until

ASYNC = {"Prefer": "respond-async"}
SPOOLED = plant_rows(40_000)


def submit(http, name, rows=SPOOLED, headers=None, **options):
    response = post(http, f"{name}/versions", rows, ASYNC | (headers or {}), **options)
    assert response.headers["location"] == f"/v1/jobs/{ok(response, 202)['id']}"
    return response.headers["location"]


def reaching(http, job, *statuses):
    return wait_until(lambda: (found := ok(http.get(job)))["status"] in statuses and found)


def ended(http, job):
    return reaching(http, job, "succeeded", "failed", "cancelled")


def frozen_worker(server):
    """The worker process, stopped, so that the next fit stays running for as long as needed."""
    fit(server.http, "warm")
    (worker,) = server.worker_processes()
    worker.send_signal(signal.SIGSTOP)
    return worker


def test_a_job_gives_the_version(http, name):
    job = ended(http, submit(http, name, headers={"Idempotency-Key": "k"}))
    retried = ended(http, submit(http, name, headers={"Idempotency-Key": "k"}))

    assert (job["status"], job["progress"], job["error"]) == ("succeeded", 1, None)
    assert job["result"] == retried["result"] == ok(http.get(f"/v1/models/{name}"))
    problem(http.delete(f"/v1/jobs/{job['id']}"), 409, "job_finished")
    problem(http.get(f"/v1/jobs/{'0' * 32}"), 404, "job_not_found")


def test_a_job_on_bad_data_fails_with_the_problem(http, name):
    job = ended(http, submit(http, name, [[1, 2], [3]]))
    assert (job["status"], job["error"]["status"], job["result"]) == ("failed", 422, None)


def test_another_replica_reports_and_cancels(start_server, database_url):
    owner, other = (start_server(database_url=database_url, max_fits=1) for _ in range(2))
    worker = frozen_worker(owner)
    running, queued = submit(owner.http, "pump"), submit(owner.http, "pump")
    reaching(other.http, running, "running")
    assert ok(other.http.get(queued))["status"] == "queued"

    for job in (queued, running):
        assert ok(other.http.delete(job))["status"] == "cancelled"

    wait_until(lambda: not worker.is_running() and not owner.temporary_files())
    assert fit(owner.http, "pump")["version"] == 1


def test_a_full_queue_refuses_fits_while_scoring_goes_on(start_server):
    server = start_server(max_fits=1, max_queued_fits=1)
    worker = frozen_worker(server)
    jobs = [submit(server.http, "pump") for _ in range(2)]
    refused = post(server.http, "pump/versions", SPOOLED)

    problem(refused, 429, "queue_full")
    assert int(refused.headers["retry-after"]) >= 1
    assert score(server.http, "warm", plant_rows(1))["anomaly"] == [False]
    worker.send_signal(signal.SIGCONT)
    assert [ended(server.http, job)["result"]["version"] for job in jobs] == [1, 2]


def test_a_killed_fit_fails_its_job_and_the_service_goes_on(start_server):
    server = start_server()
    worker = frozen_worker(server)
    job = submit(server.http, "pump")
    reaching(server.http, job, "running")
    worker.kill()

    assert "killed" in ended(server.http, job)["error"]["detail"]
    assert fit(server.http, "pump")["version"] == 1
    assert not server.temporary_files()


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs Linux's prlimit")
def test_running_out_of_memory_or_disk_is_reported(start_server):
    server = start_server()
    fit(server.http, "warm")
    (worker,) = server.worker_processes()
    worker.rlimit(resource.RLIMIT_AS, (worker.memory_info().vms + (16 << 20), -1))
    job = ended(server.http, submit(server.http, "pump", plant_rows(1500, 4000)))
    assert job["error"]["code"] in ("out_of_memory", "worker_died")

    psutil.Process(server.process.pid).rlimit(resource.RLIMIT_FSIZE, (30 << 20, -1))
    problem(post(server.http, "pump/versions", plant_rows(700_000)), 503, "disk_full")
    assert not server.temporary_files()
    assert score(server.http, "warm", plant_rows(1))["anomaly"] == [False]


def test_a_job_of_a_killed_replica_is_lost_and_its_files_are_swept(start_server):
    server = start_server()
    frozen_worker(server)
    job = submit(server.http, "pump")
    assert server.temporary_files()
    server.kill()
    with sqlite3.connect(server.folder / "pcaserve.db") as database:
        database.execute("UPDATE jobs SET updated_at = datetime('now', '-1 minute')")
    database.close()
    server.start()

    assert ok(server.http.get(job))["error"]["code"] == "job_lost"
    assert not server.temporary_files()


def test_a_worker_process_ends_with_its_server(start_server):
    server = start_server(workers=2)
    fit(server.http, "pump")
    children = server.children()
    server.process.kill()

    def gone(process):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE

    wait_until(lambda: all(map(gone, children)))


@pytest.mark.parametrize("route", ["versions", "score"])
def test_a_client_that_leaves_mid_upload_leaves_no_file(start_server, route):
    server = start_server()
    fit(server.http, "pump")
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        head = f"POST /v1/models/pump/{route} HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/csv"
        connection.sendall(f"{head}\r\nContent-Length: {10**9}\r\n\r\n".encode())
        connection.sendall(b"1,2,3,4,5,6\n" * 10**6)
        wait_until(server.temporary_files)

    wait_until(lambda: not server.temporary_files())
    assert ok(server.http.get("/v1/models/pump"))["version"] == 1


def test_an_update_does_not_bring_back_a_deleted_model(start_server):
    server = start_server()
    worker = frozen_worker(server)
    job = post(server.http, "warm/update", plant_rows(), ASYNC).headers["location"]
    ok(server.http.delete("/v1/models/warm"), 204)
    worker.send_signal(signal.SIGCONT)

    assert ended(server.http, job)["error"]["code"] == "model_not_found"
    assert ok(server.http.get("/v1/models"))["items"] == []
