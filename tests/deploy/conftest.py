from contextlib import closing

import pytest

from pcaserve.store.database import Database
from pcaserve.store.transfer import copy_registry
from tests.calls import fit, plant_rows, score
from tests.deploy.cluster import running_cluster
from tests.deploy.load import Load
from tests.servers import Server


@pytest.fixture(scope="session")
def pump_registry(tmp_path_factory):
    """A registry with the model `pump`. Copying it is quicker than a fit in each cluster."""
    server = Server(tmp_path_factory.mktemp("pump")).start()
    try:
        fit(server.http, "pump")
    finally:
        server.stop()
    with closing(Database(f"sqlite:///{server.folder}/pcaserve.db")) as database:
        yield database


@pytest.fixture
def cluster(tmp_path, pump_registry):
    """A cluster of the test's own, whose replicas have both loaded the model `pump`."""
    with running_cluster(tmp_path, drain_delay_seconds=2) as running:
        with closing(Database(running.database_url)) as database:
            copy_registry(pump_registry, database)
        for replica in running.replicas:
            score(replica.http, "pump", plant_rows(1))
        yield running


@pytest.fixture
def load(cluster):
    """Scores `pump` through nginx all through the test. Every reply must be the right one."""
    rows = plant_rows(2, seed=1).tolist()
    expected = score(cluster.http, "pump@1", rows)

    def score_pump(http):
        assert score(http, "pump@1", rows) == expected

    with Load(cluster.nginx.url, score_pump) as running:
        running.wait_for_answers()
        yield running
        running.wait_for_answers()
    assert not running.failures
