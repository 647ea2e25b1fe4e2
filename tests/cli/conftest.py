import pytest

from tests import calls
from tests.cli.commands import Commands


@pytest.fixture(scope="session")
def cli(server):
    return Commands(server.url)


@pytest.fixture(scope="session")
def pump(http):
    """A temporal model, so that a lost or misplaced row shows in the rows after it."""
    calls.fit(http, "cli-pump", (calls.SAMPLES / "pump.csv").read_text(), temporal=True)
    return "cli-pump"
