"""Bad input gets a short 4xx that names the place, and stores nothing."""

import gzip
import socket

import numpy as np
import pytest

from tests.calls import CSV, JSON, NPY, fit, npy, ok, plant_rows, post, problem

BAD_BODIES = {
    "ragged": (JSON, '{"rows": [[1,2,3],[1,2]]}', 422, "Row 2"),
    "empty row": (JSON, '{"rows": [[]]}', 422, "Row 1"),
    "no rows": (JSON, '{"rows": []}', 422, "no rows"),
    "no body": (JSON, "", 422, "no rows"),
    "text": (JSON, '{"rows": [[1,2,3],[1,"2.5",3]]}', 422, "column 2"),
    "boolean": (JSON, '{"rows": [[1,2,3],[1,true,3]]}', 422, "column 2"),
    "infinity": (JSON, '{"rows": [[1,2,3],[1,Infinity,3]]}', 422, "infinite"),
    "past float64": (JSON, '{"rows": [[1,2,3],[1,1e999,3]]}', 422, "float64"),
    "overflow": (JSON, '{"rows": [[1,2,3],[2,1e300,1],[5,3,3]]}', 422, ""),
    "deep nesting": (JSON, '{"rows":' + "[" * 100_000 + "]" * 100_000 + "}", 422, "nested"),
    "unknown key": (JSON, '{"row": [[1,2,3]]}', 422, "'rows'"),
    "option as key": (JSON, '{"rows": [[1,2,3]], "n_components": 2}', 422, "query string"),
    "many bad cells": (JSON, '{"rows": [' + '["1x","2x","3x"],' * 20_000 + "[1,2,3]]}", 422, ""),
    "not a number": (CSV, "a,b,c\n1,2,3\n4,5x5,6\n7,8,8\n", 422, "'b'"),
    "lying npy": (NPY, npy(np.ones((4, 3)))[:-8], 400, "promises"),
    "npy of objects": (NPY, npy(np.array([[{}, 1, 2]])), 422, ""),
    "not gzip": (CSV | {"Content-Encoding": "gzip"}, "1,2,3", 400, "gzip"),
    "brotli": (CSV | {"Content-Encoding": "br"}, "1,2,3", 415, "gzip"),
    "curl's default type": ({"Content-Type": "application/x-www-form-urlencoded"}, "1", 415, "csv"),
}


@pytest.fixture(scope="module")
def model(http):
    return fit(http, "three-columns", plant_rows(d=3))["model"]


@pytest.mark.parametrize("case", BAD_BODIES)
def test_a_bad_body(http, name, model, case):
    headers, content, status, cause = BAD_BODIES[case]
    for path in (f"{name}/versions", f"{model}/score"):
        response = http.post(f"/v1/models/{path}", content=content, headers=headers)
        assert cause in problem(response, status)
    problem(http.get(f"/v1/models/{name}/history"), 404)


@pytest.mark.parametrize(
    "route", ["score", "project", "reconstruct", "inverse", "update", "calibrate"]
)
def test_the_wrong_width(http, model, route):
    assert "5" in problem(post(http, f"{model}/{route}", np.ones((2, 5))), 422, "wrong_width")


@pytest.mark.parametrize("rows", [[[1, 2, 3]], [[1, 2], [1, 2], [1, 2]]])
def test_rows_that_do_not_vary(http, name, rows):
    problem(post(http, f"{name}/versions", rows), 422)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("n_component=2", "'n_components'"),
        ("n_components=1.0", "ambiguous"),
        ("n_components=0", "a count"),
        ("n_components=nan", "a count"),
        ("n_components=%C2%B2", "a count"),
        ("n_components=7", "6"),
        ("n_components=2&n_components=3", "twice"),
        ("whiten=maybe", "zca"),
        ("solver=magic", "'eigh'"),
        ("false_alarm_rate=1", "0.5"),
        ("tag=colonless", "key:value"),
        ("description=%FF", "UTF-8"),
        ("temporal=true&detector=none", "weighted"),
        ("detector=reconstruction&n_components=all", "reconstruction"),
    ],
)
def test_a_bad_fit_option(http, name, query, cause):
    path = f"/v1/models/{name}/versions?{query}"
    assert cause in problem(http.post(path, content=npy(plant_rows()), headers=NPY), 422)
    problem(http.get(f"/v1/models/{name}"), 404)


def test_a_stray_option_is_refused_on_every_route(http):
    document = ok(http.get("/openapi.json"))
    places = {"ref": "m", "name": "m", "model": "m", "version": 1, "alias": "a", "id": "0" * 32}
    for path, operations in document["paths"].items():
        for method in operations:
            response = http.request(method, path.format(**places) + "?stray=1")
            assert "'stray'" in response.text, (method, path)
            assert response.status_code == 422


@pytest.mark.parametrize(
    "bad", ["-x", "a%20b", "a%00", "a%0A", "x" * 65, "%F0%9F%92%A5", "a@", "a@0", "a@@1"]
)
def test_a_bad_name(http, bad):
    problem(http.get(f"/v1/models/{bad}"), 422, "invalid_name")
    problem(post(http, f"{bad}/versions", plant_rows()), 422, "invalid_name")
    problem(post(http, f"{bad}/score", plant_rows()), 422, "invalid_name")


def test_unknown_routes_and_methods(http):
    problem(http.get("/v1/model"), 404, "route_not_found")
    for method, path, allowed in [
        ("GET", "/v1/models/m/score", "POST"),
        ("PUT", "/v1/models/m/versions", "GET, POST"),
        ("POST", "/docs", "GET"),
    ]:
        response = http.request(method, path)
        problem(response, 405)
        assert response.headers["allow"] == allowed


def test_stated_limits(start_server):
    server = start_server(max_body_bytes="100kB", max_unpacked_bytes="1MB", max_columns=50)
    http, big = server.http, npy(plant_rows(5000))
    fit(http, "m")
    bomb = {
        "content": gzip.compress(b"1,2,3,4,5,6\n" * 10**6),
        "headers": CSV | {"Content-Encoding": "gzip"},
    }

    for route in ("versions", "score"):
        path = f"/v1/models/m/{route}"
        problem(http.post(path, content=big, headers=NPY), 413, "body_too_large")
        problem(http.post(path, content=iter([big]), headers=NPY), 413, "body_too_large")
        problem(http.post(path, **bomb), 413, "unpacked_too_large")
    problem(post(http, "m/versions", plant_rows(10, 51)), 413, "too_many_columns")
    assert len(ok(http.get("/v1/models/m/versions"))["items"]) == 1


@pytest.mark.parametrize("route", ["versions", "score"])
def test_a_declared_length_past_the_limit_is_refused_before_the_body(server, model, route):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        head = f"POST /v1/models/{model}/{route} HTTP/1.1\r\nHost: localhost\r\n"
        connection.sendall(f"{head}Content-Length: {10**12}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
