"""Starts pcaserve and its peers in the same way, on loopback."""

import os
import secrets
import subprocess
import sys
import time
from contextlib import suppress

import httpx
import psutil

from benchmarks.harness.data import NPY, encode
from benchmarks.harness.environments import REQUIREMENTS, python_of, variables
from benchmarks.harness.machine import SERVER_CORE, on_cores
from tests.servers import PCASERVE, free_port

KEY = secrets.token_hex(16)
_PIECE_BYTES = 1 << 20
AUTHORIZATION = {"Authorization": f"Bearer {KEY}"}
TUNED_ALLOCATOR = {
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
}
_START_SECONDS = 120


class Server:
    """`command(port)` runs in `folder`, from `with` to the end of its block."""

    def __init__(self, command, folder, ready_path, cores=SERVER_CORE, environment=None):
        self._command, self._folder, self._ready_path = command, folder, ready_path
        self._cores, self._environment = cores, environment or {}

    def __enter__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(
            base_url=self.url, headers=AUTHORIZATION, timeout=600, trust_env=False
        )
        self._log = self._folder / f"server-{self.port}.log"
        environment = variables() | {"OPENBLAS_NUM_THREADS": str(len(self._cores))}
        with self._log.open("w") as log, on_cores(self._cores):
            self.started = time.perf_counter()
            self.process = psutil.Popen(
                self._command(str(self.port)),
                cwd=self._folder,
                env=environment | self._environment,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        try:
            self._wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_error):
        self.http.close()
        # What a server leaves behind is in the run's folder, so none needs time to drain.
        with suppress(psutil.NoSuchProcess):
            for process in self.processes():
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self.process.wait()

    def _wait_until_ready(self):
        while self.process.poll() is None and time.perf_counter() < self.started + _START_SECONDS:
            with suppress(httpx.TransportError):
                if self.http.get(self._ready_path).is_success:
                    return
            time.sleep(0.005)
        raise RuntimeError(f"{self.process.args} did not start:\n{self._log.read_text()[-2000:]}")

    def post(self, path, content, content_type, headers=None, **options):
        headers = {"Content-Type": content_type, **(headers or {})}
        if isinstance(content, bytes) and len(content) > _PIECE_BYTES:
            # httpx copies the rest of a body after each write, which would outweigh the server.
            whole, headers["Content-Length"] = content, str(len(content))
            content = (whole[at : at + _PIECE_BYTES] for at in range(0, len(whole), _PIECE_BYTES))
        reply = self.http.post(path, content=content, headers=headers, params=options or None)
        if not reply.is_success:
            log = self._log.read_text()[-2000:] if reply.is_server_error else ""
            raise RuntimeError(f"{path}: {reply.status_code} {reply.text[:300]}\n{log}")
        return reply

    def fit(self, name, rows, **options):
        return self.post(f"/v1/models/{name}/versions", encode(rows, NPY), NPY, **options).json()

    def fit_new(self, content, content_type, **options):
        path = f"/v1/models/{fresh_name()}/versions"
        return self.post(path, content, content_type, **options).json()

    def processes(self):
        return [self.process, *self.process.children(recursive=True)]

    def cpu_seconds(self):
        return sum(sum(process.cpu_times()[:2]) for process in self.processes())

    def resident_bytes(self):
        """Summed over its processes, so pages that they share count more than once."""
        total = 0
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
        return total


def fresh_name():
    return f"m{secrets.token_hex(6)}"


def pcaserve(folder, cores=SERVER_CORE, environment=None, keys=True):
    """Default settings, plus a key. Servers in one folder share their models."""
    access = {"PCASERVE_WRITE_KEYS": KEY} if keys else {"PCASERVE_AUTH": "off"}
    settings = {"PCASERVE_SCRATCH_DIR": os.fspath(folder), **access, **(environment or {})}
    return Server(
        lambda port: [PCASERVE, "serve", "--port", port], folder, "/readyz", cores, settings
    )


def peer(module, folder, ready_path="/openapi.json", **options):
    """A module of benchmarks.peers, in its own environment if it has one."""
    python = python_of(module) if module in REQUIREMENTS else sys.executable
    command = [python, "-m", f"benchmarks.peers.{module}"]
    return Server(lambda port: [*command, port], folder, ready_path, **options)
