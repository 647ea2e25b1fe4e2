"""Keys, and what protects a service that has none."""

import subprocess

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.calls import fit, ok, plant_rows, post, problem
from tests.servers import PCASERVE, Server, environment_without_settings

PUBLIC = {"/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"}
READ_POSTS = ("/score", "/project", "/inverse", "/reconstruct", "/map", "/infer")
PLACES = {"ref": "m", "name": "m", "model": "m", "version": 1, "alias": "a", "id": "0" * 32}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    settings = {"write_keys": "old-w, new-w", "read_keys": "secret-r", "log_level": "debug"}
    server = Server(tmp_path_factory.mktemp("keyed"), log_scoring=True, **settings).start()
    ok(post(server.http, "pump/versions", plant_rows(), bearer("new-w")), 201)
    yield server
    server.stop()
    assert not [key for key in ("old-w", "new-w", "secret-r") if key in server.log.read_text()]


def test_every_route_needs_the_right_key(keyed):
    for path, operations in ok(keyed.http.get("/openapi.json"))["paths"].items():
        for method in operations:
            reads = (
                method == "get" and not path.endswith(("/export", "/sample"))
            ) or path.endswith(READ_POSTS)
            expected = (
                [401, 401, None if reads else 403, None] if path not in PUBLIC else [None] * 4
            )
            statuses = [
                keyed.http.request(method, path.format(**PLACES), headers=headers).status_code
                for headers in ({}, bearer("secret-"), bearer("secret-r"), bearer("old-w"))
            ]
            assert [s if s in (401, 403) else None for s in statuses] == expected, (method, path)


@pytest.mark.parametrize("path", ["pump/export%0A", "pump/%65xport", "pump%2Fexport"])
def test_no_spelling_of_export_takes_a_read_key(keyed, path):
    problem(keyed.http.get(f"/v1/models/{path}", headers=bearer("secret-r")), 403)


def test_a_refusal_says_how_to_send_the_key(keyed):
    response = keyed.http.get("/v1/models")
    assert "Bearer" in problem(response, 401, "key_needed")
    assert response.headers["www-authenticate"] == "Bearer"
    assert keyed.http.get("/docs").status_code == 200


def test_the_stream_needs_a_key(keyed):
    address = f"ws://127.0.0.1:{keyed.port}/v1/models/pump/stream"
    with pytest.raises(InvalidStatus, match="401"):
        connect(address, proxy=None)
    with connect(address, additional_headers=bearer("secret-r"), proxy=None) as socket:
        socket.send('{"rows": [[0, 10, 20, 30, 40, 50]]}')
        assert '"anomaly":[false]' in socket.recv(30)


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "evil.example"}, "foreign_host"),
        ({"Host": "localhost.evil.example:8000"}, "foreign_host"),
        ({"Host": "127.0.0.1.evil.example"}, "foreign_host"),
        ({"Origin": "https://evil.example"}, "foreign_origin"),
        ({"Origin": "http://127.0.0.1:1"}, "foreign_origin"),
        ({"Origin": "null"}, "foreign_origin"),
    ],
)
def test_without_keys_a_foreign_page_is_refused(http, name, headers, code):
    problem(post(http, f"{name}/versions", plant_rows(), headers), 403, code)
    problem(post(http, f"{name}/score", plant_rows(), headers), 403, code)


def test_without_keys_the_services_own_page_is_served(server, http, name):
    fit(http, name)
    for host in (f"127.0.0.1:{server.port}", "localhost:8000", "[::1]:8000"):
        ok(http.get("/v1/models", headers={"Host": host, "Origin": f"http://{host}"}))
    address = f"ws://127.0.0.1:{server.port}/v1/models/{name}/stream"
    with pytest.raises(InvalidStatus, match="403"):
        connect(address, origin="https://evil.example", proxy=None)


def test_auth_off_takes_any_host_but_no_foreign_page(start_server):
    http = start_server(auth="off").http
    ok(http.get("/v1/models", headers={"Host": "pcaserve.internal"}))
    assert (
        http.get("/v1/models", headers={"Origin": "https://evil.example"}).status_code
        == httpx.codes.FORBIDDEN
    )


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        # An address that is reserved for documentation, so that nothing could ever bind to it.
        ({"HOST": "192.0.2.1"}, "PCASERVE_WRITE_KEYS"),
        ({"AUTH": "off", "READ_KEYS": "secret-r"}, "PCASERVE_AUTH"),
        ({"PORT": "many"}, "PCASERVE_PORT"),
        ({"WRITE_KEY": "secret-r"}, "PCASERVE_WRITE_KEYS?"),
        ({"SCRATCH_DIR": "/dev/null"}, "PCASERVE_SCRATCH_DIR"),
        ({"DATABASE_URL": "postgresql://user:secret-r@localhost:x/x"}, "postgresql://"),
        ({"DATABASE_URL": "mysql://user:secret-r@localhost/x"}, "postgresql://"),
        ({"DATABASE_URL": "sqlite:///no/such/folder/x.db"}, "SQLite file"),
    ],
)
def test_unsafe_or_wrong_settings_refuse_to_start(tmp_path, settings, remedy):
    variables = {f"PCASERVE_{name}": value for name, value in ({"PORT": "0"} | settings).items()}
    environment = environment_without_settings() | variables
    ran = subprocess.run(
        [PCASERVE, "serve"],
        env=environment,
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert ran.returncode != 0
    assert remedy in ran.stderr
    assert "Traceback" not in ran.stderr
    assert "secret-r" not in ran.stderr
