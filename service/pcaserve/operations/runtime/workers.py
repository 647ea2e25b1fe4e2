"""A bounded pool of processes for long work.

LAPACK and the parsers hold the GIL, so a thread would stall scoring. A process can also be killed
to cancel its task, and can die without taking the service along.
"""

import asyncio
import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from pcaserve.errors import Busy, Failed
from pcaserve.operations import metrics
from pcaserve.operations.runtime import worker_process
from pcaserve.operations.runtime.resources import thread_environment
from pcaserve.operations.runtime.worker_process import LENGTH, frame
from pcaserve.pca.rows import Progress

# An idle worker holds on to its libraries and its last task's heap.
_IDLE_SECONDS = 120
_PIPE_BUFFER_BYTES = 4 << 20

Result = TypeVar("Result")


def ignore_progress(_done: float) -> None:
    pass


class WorkerPool:
    def __init__(self, name: str, size: int, queue: int, threads: int) -> None:
        self._name = name
        self._places = size + queue
        self._admitted = 0
        self._gauge = metrics.ADMITTED.labels(name)
        self._slots = asyncio.Semaphore(size)
        self._threads = threads
        self._idle: dict[_Worker, asyncio.TimerHandle] = {}

    @contextmanager
    def admission(self) -> Iterator[None]:
        """A place in the queue. Take it before the upload, so that a refusal comes at once."""
        if self._admitted >= self._places:
            raise Busy(
                "queue_full", f"{self._admitted} {self._name} are running or waiting. Retry later."
            )
        self._admitted += 1
        self._gauge.inc()
        try:
            yield
        finally:
            self._admitted -= 1
            self._gauge.dec()

    async def run(
        self, task: Callable[[Progress], Result], progress: Progress = ignore_progress
    ) -> Result:
        """Run a picklable task. Its first progress, 0, says that it has left the queue."""
        async with self._slots:
            progress(0.0)
            worker = self._take_idle() or await _Worker.start(self._threads)
            try:
                kind, outcome = await worker.run(task, progress)
            except BaseException:
                await worker.stop()
                raise
            timer = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._retire, worker)
            self._idle[worker] = timer
        if kind == "result":
            result: Result = outcome
            return result
        raise outcome if kind == "error" else RuntimeError(f"in a worker process:\n{outcome}")

    async def admit_and_run(self, task: Callable[[Progress], Result]) -> Result:
        with self.admission():
            return await self.run(task)

    async def close(self) -> None:
        while worker := self._take_idle():
            await worker.stop()

    def _take_idle(self) -> "_Worker | None":
        while self._idle:
            worker, timer = self._idle.popitem()
            timer.cancel()
            if worker.alive:
                return worker
        return None

    def _retire(self, worker: "_Worker") -> None:
        del self._idle[worker]
        worker.kill()


class _Worker:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin
        assert process.stdout
        self._process, self._tasks, self._reports = process, process.stdin, process.stdout

    @classmethod
    async def start(cls, threads: int) -> "_Worker":
        # It needs no keys and no database, and keeps no metrics.
        private = ("PCASERVE_", "PROMETHEUS_")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(private)}
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", worker_process.__name__),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=inherited | thread_environment(threads),
            limit=_PIPE_BUFFER_BYTES,
        )
        return cls(process)

    @property
    def alive(self) -> bool:
        return self._process.returncode is None

    async def run(self, task: object, progress: Progress) -> tuple[str, Any]:
        try:
            self._tasks.writelines(frame(task))
            while True:
                header = await self._reports.readexactly(LENGTH.size)
                kind, value = pickle.loads(await self._reports.readexactly(*LENGTH.unpack(header)))
                if kind != "progress":
                    return kind, value
                progress(value)
        except (asyncio.IncompleteReadError, ConnectionError):
            raise _died(await self._process.wait()) from None

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            self._process.kill()

    async def stop(self) -> None:
        self.kill()
        await self._process.wait()


def _died(status: int) -> Failed:
    if status == -signal.SIGKILL:
        cause = "was killed, most likely for running out of memory"
    else:
        cause = f"ended unexpectedly with status {status}"
    return Failed("worker_died", f"The worker process {cause}. Nothing was stored; try again.")
