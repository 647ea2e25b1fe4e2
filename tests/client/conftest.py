import pandas as pd
import pytest

from pcaserve.client import Client
from pcaserve.client.rows.tables import Records, Table
from tests.calls import SAMPLES


@pytest.fixture(scope="session")
def client(server):
    with Client(server.url, key="", trust_env=False) as connected:
        yield connected


@pytest.fixture
def small_pieces(monkeypatch):
    """Splits six columns every 100 rows, so that small tables take the path of large ones."""
    for kind in (Table, Records):
        monkeypatch.setattr(kind, "piece_bytes", 100 * 6 * 8)


@pytest.fixture
def normal():
    return pd.read_csv(SAMPLES / "pump.csv", index_col="time", parse_dates=True)


@pytest.fixture
def leak():
    return pd.read_csv(SAMPLES / "pump-leak.csv", index_col="time", parse_dates=True)


@pytest.fixture(scope="session")
def pump(client):
    return client.fit("client-pump", SAMPLES / "pump.csv").ref
