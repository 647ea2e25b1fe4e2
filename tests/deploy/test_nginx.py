"""What the service offers still works behind deploy/nginx.conf."""

import json
import socket

import pytest
from websockets.sync.client import connect

from tests.calls import NPY, fit, npy, ok, plant_rows, post, problem, score
from tests.deploy.cluster import AUTHORIZED, running_cluster
from tests.servers import wait_until


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster")) as running:
        fit(running.http, "pump")
        yield running


def test_a_websocket_passes(cluster):
    rows = plant_rows(2).tolist()
    url = f"ws://127.0.0.1:{cluster.nginx.port}/v1/models/pump/stream"
    with connect(url, additional_headers=AUTHORIZED, proxy=None) as stream:
        stream.send(json.dumps({"rows": rows}))
        assert json.loads(stream.recv(60)) == score(cluster.http, "pump", rows)


@pytest.mark.parametrize(("path", "status"), [("large/versions", 201), ("pump/project", 200)])
def test_a_large_body_reaches_a_replica_before_it_ends(cluster, path, status):
    body = npy(plant_rows(450_000))

    def in_two_parts():
        yield body[:-1000]
        wait_until(lambda: any(replica.temporary_files() for replica in cluster.replicas))
        yield body[-1000:]

    options = "?detector=none" if status == 201 else ""
    headers = NPY | {"Content-Length": str(len(body)), "Accept": "application/x-npy"}
    reply = cluster.http.post(
        f"/v1/models/{path}{options}", content=in_two_parts(), headers=headers
    )
    assert reply.status_code == status, reply.text


def test_a_body_past_the_limit_is_refused_by_the_service_before_it_is_sent(cluster):
    head = (
        "POST /v1/models/pump/score HTTP/1.1\r\nHost: localhost\r\n"
        f"Authorization: {AUTHORIZED['Authorization']}\r\nContent-Length: {10**12}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", cluster.nginx.port), timeout=60) as connection:
        connection.sendall(head.encode() + b"{")
        reply = connection.recv(4096)
    assert reply.startswith(b"HTTP/1.1 413")
    assert b"application/problem+json" in reply


def test_a_long_query_passes(cluster):
    names = [f"a sensor with a long name, number {number}" for number in range(400)]
    table = {"rows": plant_rows(5, 400).tolist(), "columns": names}
    report = ok(post(cluster.http, "wide/versions", table, columns=names, dry_run=True))
    assert report["columns"] == names


@pytest.mark.parametrize("given", [{"X-Request-Id": "trace-17"}, {"X-Request-Id": 'a "b'}, {}])
def test_one_request_id_is_in_the_reply_and_both_logs(cluster, given):
    reply = cluster.http.get("/v1/models/absent", headers=given)
    problem(reply, 404, "model_not_found")
    request_id = reply.headers["x-request-id"]
    assert (request_id == "trace-17") == ("trace-17" in given.values())

    def logs_with_it():
        logs = [each.log_entries() for each in (cluster.nginx, *cluster.replicas)]
        return sum(entry.get("request_id") == request_id for log in logs for entry in log)

    wait_until(lambda: logs_with_it() == 2)
