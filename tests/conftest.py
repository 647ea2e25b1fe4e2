import os
import secrets

import pytest

from tests.servers import Postgres, Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One service with default settings, shared by tests that keep to their own model names."""
    running = Server(tmp_path_factory.mktemp("shared")).start()
    yield running
    running.stop()
    assert not [entry for entry in running.log_entries() if "traceback" in entry]


@pytest.fixture(scope="session")
def http(server):
    return server.http


@pytest.fixture
def name():
    """A model name that no other test uses."""
    return f"m{secrets.token_hex(6)}"


@pytest.fixture
def start_server(tmp_path):
    """Starts a private service with the given settings, and ends it after the test."""
    servers = []

    def start(wait_for="/readyz", **settings):
        servers.append(Server(tmp_path / f"server{len(servers)}", **settings))
        return servers[-1].start(wait_for)

    yield start
    for each in servers:
        if each.process.poll() is None:
            each.kill()


@pytest.fixture(scope="session")
def postgres():
    cluster = Postgres().start()
    yield cluster
    cluster.remove()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'registry.db'}"
    return request.getfixturevalue("postgres").new_database()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"In CI nothing is skipped: {report.longrepr}"
    return report
