"""Real servers for tests: the service as users start it, and PostgreSQL."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest

PCASERVE = str(Path(sys.executable).with_name("pcaserve"))


def wait_until(condition, seconds=60):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting for {condition}"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def require_program(name, *other_folders):
    """The program's path. Without it the test is skipped, and in CI a skip is a failure."""
    search = os.pathsep.join([os.environ["PATH"], "/usr/sbin", *map(str, other_folders)])
    return shutil.which(name, path=search) or pytest.skip(f"{name} is not installed")


def environment_without_settings():
    return {k: v for k, v in os.environ.items() if not k.startswith(("PCASERVE_", "OTEL_"))}


class Server:
    """`pcaserve serve` in `folder`. Keyword arguments are settings, in lower case."""

    def __init__(self, folder, environment=None, **settings):
        self.folder = Path(folder)
        self.scratch = self.folder / "scratch"
        self.log = self.folder / "server.log"
        self.settings = {"port": 0, "scratch_dir": self.scratch, **settings}
        self.environment = environment or {}
        self.process = None

    def start(self, wait_for="/readyz"):
        self.folder.mkdir(parents=True, exist_ok=True)
        variables = {f"PCASERVE_{k.upper()}": str(v) for k, v in self.settings.items()}
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [PCASERVE, "serve"],
                cwd=self.folder,
                env=environment_without_settings() | variables | self.environment,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        address = re.search(r"http://[\d.]+:(\d+)", self.process.stdout.readline())
        assert address, self.log.read_text()
        self.url, self.port = address[0], int(address[1])
        # A restart comes back on the same port.
        self.settings["port"] = self.port
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        wait_until(lambda: self.http.get(wait_for).is_success)
        return self

    def stop(self):
        self.http.close()
        self.process.terminate()
        return self._reap()

    def kill(self):
        """`kill -9` of the service and all that it started."""
        for process in [self.process, *self.children()]:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGKILL)
        self.http.close()
        self._reap()

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def worker_processes(self):
        return [each for each in self.children() if "worker_process" in " ".join(each.cmdline())]

    def temporary_files(self):
        return list(self.scratch.glob("*/*"))

    def log_entries(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def _reap(self):
        self.process.stdout.close()
        return self.process.wait(60)


class Postgres:
    """A private PostgreSQL cluster on loopback."""

    def __init__(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self.programs = Path(require_program("pg_ctl", *debian)).resolve().parent
        # PostgreSQL refuses to run as root, and cannot enter root's private folders.
        self.user = "postgres" if os.geteuid() == 0 else None
        self.folder = Path(tempfile.mkdtemp(prefix="pcaserve-test-postgres-"))
        if self.user:
            shutil.chown(self.folder, self.user)
        self.port = free_port()
        self.databases = 0
        self.run("initdb", "-D", "data", "-U", "pcaserve", "--auth=trust", "--no-sync")

    def run(self, program, *arguments, check=True):
        command = [self.programs / program, *map(str, arguments)]
        return subprocess.run(
            command, cwd=self.folder, user=self.user, check=check, capture_output=True
        )

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k ''"
        arguments = ("-D", "data", "-l", "log", "-o", options, "--wait", "start")
        # After a kill, the old server's processes take a moment to let go of their memory.
        wait_until(lambda: self.run("pg_ctl", *arguments, check=False).returncode == 0)
        return self

    def stop(self):
        self.run("pg_ctl", "-D", "data", "--mode=fast", "stop", check=False)

    def processes(self):
        server = psutil.Process(int((self.folder / "data/postmaster.pid").read_text().split()[0]))
        return [server, *server.children()]

    def signal(self, number):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def new_database(self):
        self.databases += 1
        name = f"registry{self.databases}"
        self.run("createdb", "-h", "127.0.0.1", "-p", self.port, "-U", "pcaserve", name)
        return f"postgresql://pcaserve@127.0.0.1:{self.port}/{name}"

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)
