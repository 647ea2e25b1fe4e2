"""What deploy/compose.yaml describes, as processes on loopback."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx

from tests.servers import Postgres, Server, free_port, require_program, wait_until

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
KEY = "a-write-key-for-tests"
AUTHORIZED = {"Authorization": f"Bearer {KEY}"}
NOBODY = 65534


def client(url):
    return httpx.Client(base_url=url, headers=AUTHORIZED, timeout=120, trust_env=False)


def together(function, items):
    """The function's result for each item, all called at the same time."""
    with ThreadPoolExecutor(len(items)) as threads:
        return list(threads.map(function, items))


def as_nobody():
    """Arguments that make a subprocess run without root."""
    return {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


class Replica(Server):
    def __init__(self, folder, database_url, **settings):
        super().__init__(folder, database_url=database_url, write_keys=KEY, **settings)

    def start(self, wait_for="/readyz"):
        super().start(wait_for)
        self.http.headers.update(AUTHORIZED)
        return self

    def end(self):
        if self.process and self.process.poll() is None:
            self.kill()


class Nginx:
    """nginx on deploy/nginx.conf, with nothing changed but addresses and paths."""

    def __init__(self, replicas):
        program = require_program("nginx")
        # Not under pytest's folder, which only its owner may enter.
        self.folder = Path(tempfile.mkdtemp(prefix="pcaserve-test-nginx-"))
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        text = (DEPLOY / "nginx.conf").read_text()
        for deployed, local in {
            "/tmp/": f"{self.folder}/",
            "/dev/stdout": f"{self.folder}/access.log",
            "listen 8080": f"listen 127.0.0.1:{self.port}",
            "pcaserve-1:8000": f"127.0.0.1:{replicas[0].port}",
            "pcaserve-2:8000": f"127.0.0.1:{replicas[1].port}",
        }.items():
            assert deployed in text
            text = text.replace(deployed, local)
        (self.folder / "nginx.conf").write_text(text)
        if as_nobody():
            os.chown(self.folder, NOBODY, NOBODY)
        command = [program, "-e", "stderr", "-c", self.folder / "nginx.conf", "-g", "daemon off;"]
        self.process = subprocess.Popen(command, **as_nobody())
        wait_until(self._listens)

    def log_entries(self):
        return [json.loads(line) for line in (self.folder / "access.log").read_text().splitlines()]

    def end(self):
        self.process.terminate()
        self.process.wait(60)
        shutil.rmtree(self.folder)

    def _listens(self):
        assert self.process.poll() is None, "nginx refused its configuration"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Cluster:
    """Two replicas behind nginx, on a PostgreSQL of their own. `http` goes through nginx."""

    def __init__(self, folder, settings, resources):
        self.postgres = Postgres()
        resources.callback(self.postgres.remove)
        self.database_url = self.postgres.start().new_database()
        self.replicas = [
            Replica(folder / f"replica{number}", self.database_url, **settings) for number in (1, 2)
        ]
        for replica in self.replicas:
            resources.callback(replica.end)
        together(Replica.start, self.replicas)
        self.nginx = Nginx(self.replicas)
        resources.callback(self.nginx.end)
        self.http = resources.enter_context(client(self.nginx.url))

    def wait_for_health(self, status):
        """Until every replica says `status`. None may fail its readiness on the way."""
        for replica in self.replicas:
            wait_until(lambda each=replica: readiness(each) == status)


def readiness(replica):
    return replica.http.get("/readyz").raise_for_status().json()["status"]


@contextmanager
def running_cluster(folder, **settings):
    with ExitStack() as resources:
        yield Cluster(folder, settings, resources)
