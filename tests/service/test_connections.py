"""Slow clients, floods and shutdown."""

import json
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPResponse

import pytest

from tests.calls import fit, npy, ok, plant_rows, post, problem, score
from tests.servers import Server, wait_until

SCORE = (
    b"POST /v1/models/pump/score HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-npy\r\n"
)
# Rows enough that the body is received past the parser, and few enough for the shortcut.
LARGE = 20_000


def request(rows):
    body = npy(rows)
    return SCORE + b"Content-Length: %d\r\n\r\n" % len(body) + body


def connection_to(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=60)


def until_closed(connection):
    return b"".join(iter(lambda: connection.recv(1 << 20), b""))


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("impatient"), slow_client_seconds=1).start()
    fit(server.http, "pump")
    yield server
    server.stop()


@pytest.mark.parametrize(
    "sent",
    [b"", SCORE, request(plant_rows())[:-100], request(plant_rows(LARGE))[:1000]],
    ids=["nothing", "head", "body", "large body"],
)
def test_a_stalled_request_is_ended(impatient, sent):
    with connection_to(impatient) as connection:
        connection.sendall(sent)
        head, _, body = until_closed(connection).partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 408")
    assert json.loads(body)["code"] == "client_too_slow"


def test_a_slow_upload_that_keeps_moving_and_an_idle_connection_are_served(impatient):
    whole = request(plant_rows())
    with connection_to(impatient) as connection:
        for start in range(0, len(whole), 400):
            connection.sendall(whole[start : start + 400])
            time.sleep(0.08)
        time.sleep(2.5)
        connection.sendall(whole.replace(b"Host", b"Connection: close\r\nHost", 1))
        assert until_closed(connection).count(b"HTTP/1.1 200") == 2


@pytest.mark.parametrize("last_value", [1.0, float("inf")], ids=["answered", "refused"])
def test_a_large_body_that_comes_slowly_in_parts_is_read_whole(impatient, last_value):
    rows = plant_rows(LARGE)
    rows[-1, -1] = last_value
    whole, expected = request(rows), post(impatient.http, "pump/score", rows)
    with connection_to(impatient) as connection:
        for start in range(0, len(whole), step := len(whole) // 8):
            connection.sendall(whole[start : start + step])
            time.sleep(0.3)
        connection.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        first, second = until_closed(connection).split(b"HTTP/1.1 ")[1:]
    assert (int(first[:3]), int(second[:3])) == (200 if last_value == 1 else 422, 200)
    assert first.partition(b"\r\n\r\n")[2] == expected.content


def test_a_request_to_close_is_answered_after_a_large_body_whatever_follows_it(impatient):
    small = request(plant_rows(1))
    with connection_to(impatient) as connection:
        connection.sendall(request(plant_rows(LARGE)))
        reply = HTTPResponse(connection)
        reply.begin()
        assert len(json.load(reply)["anomaly"]) == LARGE
        connection.sendall(small.replace(b"Host", b"Connection: close\r\nHost", 1) + small)
        assert until_closed(connection).startswith(b"HTTP/1.1 200")


def test_a_client_that_never_reads_its_reply_is_dropped(impatient):
    large = request(plant_rows(500_000))
    with connection_to(impatient) as connection:
        connection.sendall(large)
        connection.recv(1)
        wait_until(lambda: not impatient.temporary_files())


@pytest.mark.parametrize(
    ("sent", "status"),
    [(b"GET /a b HTTP/1.1\r\n\r\n", 400), (SCORE + b"X: " + b"x" * 300_000, 431)],
    ids=["not http", "endless header"],
)
def test_broken_http_gets_a_problem(impatient, sent, status):
    with connection_to(impatient) as connection:
        connection.sendall(sent)
        assert json.loads(connection.recv(1000).partition(b"\r\n\r\n")[2])["status"] == status


def test_past_max_requests_comes_503_but_probes_pass(start_server):
    server = start_server(max_requests=3)
    fit(server.http, "pump")
    with ExitStack() as waiting:
        for _ in range(20):
            waiting.enter_context(connection_to(server)).sendall(request(plant_rows())[:-1])
            if (refused := post(server.http, "pump/score", plant_rows(1))).is_error:
                break
        problem(refused, 503, "overloaded")
        assert refused.headers["retry-after"]
        ok(server.http.get("/healthz"))
    wait_until(lambda: post(server.http, "pump/score", plant_rows(1)).is_success)


@pytest.mark.parametrize(("workers", "height"), [(1, LARGE), (2, 200)])
def test_sigterm_fails_readiness_and_finishes_requests_and_jobs(start_server, workers, height):
    server = start_server(drain_delay_seconds=3, workers=workers)
    fit(server.http, "pump")
    (worker,) = server.worker_processes()
    worker.send_signal(signal.SIGSTOP)
    job = post(server.http, "pump/versions", plant_rows(), {"Prefer": "respond-async"})
    whole = request(plant_rows(height))

    with connection_to(server) as connection, ThreadPoolExecutor(1) as pool:
        connection.sendall(whole[:-1])
        server.process.terminate()
        wait_until(lambda: server.http.get("/readyz").status_code == 503)
        assert score(server.http, "pump", plant_rows(1))["anomaly"] == [False]
        stopped = pool.submit(server.process.wait, 60)
        time.sleep(3.5)
        connection.sendall(whole[-1:])
        assert until_closed(connection).startswith(b"HTTP/1.1 200")
        worker.send_signal(signal.SIGCONT)
        assert stopped.result() == 0

    assert not list(server.scratch.iterdir())
    server.stop()
    assert ok(server.start().http.get(job.headers["location"]))["status"] == "succeeded"


def test_pipelined_requests_are_answered_in_order_whichever_way_each_takes(impatient):
    """Small ones take the shortcut; errors and large ones go through the gateway."""
    heights = [1, LARGE, 0, 3, 60_000, 4, LARGE]
    sent = b"".join(request(plant_rows(height)) for height in heights)
    last = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
    with connection_to(impatient) as connection, ThreadPoolExecutor(1) as pool:
        received = pool.submit(until_closed, connection)
        connection.sendall(sent + last)
        replies = received.result().split(b"HTTP/1.1 ")[1:]

    bodies = [json.loads(reply.partition(b"\r\n\r\n")[2]) for reply in replies]
    assert [len(body.get("t2", ())) for body in bodies] == [*heights, 0]
    assert [int(reply[:3]) for reply in replies] == [200, 200, 422, 200, 200, 200, 200, 200]


@pytest.mark.parametrize("accept", ["*/*", "text/csv"])
def test_the_shortcut_and_the_gateway_give_the_same_reply(http, name, accept):
    fit(http, name, temporal=True)
    headers = {"Accept": accept, "X-Request-ID": "same"}
    slow = post(http, f"{name}/score", plant_rows(3), headers | {"Connection": "close"})
    quick = post(http, f"{name}/score", plant_rows(3), headers)

    assert quick.content == slow.content
    assert set(quick.headers) == set(slow.headers) - {"connection"}
    assert {k for k in quick.headers if quick.headers[k] != slow.headers[k]} <= {"date"}


def test_an_idle_connection_is_closed_after_the_keep_alive(start_server):
    server = start_server(keep_alive_seconds=1, slow_client_seconds=0.5)
    fit(server.http, "pump")
    score(server.http, "pump", plant_rows(1))
    with connection_to(server) as connection:
        connection.sendall(request(plant_rows(1)))
        assert until_closed(connection).count(b"HTTP/1.1") == 1


def test_an_offer_to_upgrade_to_http2_is_declined_and_the_body_is_read(impatient):
    offer = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
    sent = [request(plant_rows(n)).replace(b"Host", offer + b"Host", 1) for n in (2, 3)]
    with connection_to(impatient) as connection:
        connection.sendall(b"".join(sent) + b"GET /healthz HTTP/1.0\r\n\r\n")
        replies = until_closed(connection).split(b"HTTP/1.1 200")[1:]
    bodies = [json.loads(reply.partition(b"\r\n\r\n")[2]) for reply in replies]
    assert [len(body.get("t2", ())) for body in bodies] == [2, 3, 0]
