"""The inside of a worker process: run one task after another, and report on each.

Tasks and results cross a private pipe between two processes of one installation, as pickles.
"""

import importlib
import io
import os
import pickle
import queue
import signal
import struct
import sys
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Literal, TypeAlias

from pcaserve.errors import Failed, ServiceError
from pcaserve.operations.runtime.resources import reuse_large_buffers
from pcaserve.operations.runtime.scratch import reporting_a_full_disk
from pcaserve.pca.rows import Progress

Report: TypeAlias = tuple[Literal["progress", "result", "error", "bug"], object]

LENGTH = struct.Struct("<Q")
_PROGRESS_INTERVAL_SECONDS = 0.1


@dataclass(frozen=True)
class Deferred:
    """A function whose module only the worker imports, which keeps the server small."""

    module: str
    function: str

    def __call__(self, *arguments: object) -> Any:
        return getattr(importlib.import_module(self.module), self.function)(*arguments)


def frame(message: object) -> tuple[bytes, bytes]:
    payload = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(payload)), payload


def main() -> None:
    _yield_to_the_server()
    reuse_large_buffers()
    reports = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    # A library that prints must not write into the pipe.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    tasks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(tasks,), daemon=True).start()
    while True:
        _send(reports, _run(tasks.get(), _progress_to(reports)))


def _yield_to_the_server() -> None:
    # The server decides when work stops, also when a signal goes to the whole process group.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # Low enough that scoring comes first, not so low that a busy replica never finishes a fit.
    os.nice(8)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def _listen(tasks: queue.SimpleQueue[bytes]) -> None:
    pipe = io.BufferedReader(io.FileIO(sys.stdin.fileno()))
    while header := pipe.read(LENGTH.size):
        tasks.put(pipe.read(*LENGTH.unpack(header)))
    # The server is gone, so nobody waits for the task at hand.
    os._exit(0)


def _run(task: bytes, progress: Progress) -> Report:
    try:
        with reporting_a_full_disk():
            return "result", pickle.loads(task)(progress)
    except ServiceError as error:
        return "error", error
    except MemoryError:
        detail = "The work ran out of memory. Use fewer columns, or give the service more memory."
        return "error", Failed("out_of_memory", detail)
    except Exception:
        return "bug", traceback.format_exc()


def _progress_to(reports: BinaryIO) -> Progress:
    due = 0.0

    def progress(done: float) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _PROGRESS_INTERVAL_SECONDS
            _send(reports, ("progress", float(done)))

    return progress


def _send(reports: BinaryIO, report: Report) -> None:
    reports.writelines(frame(report))
    reports.flush()


if __name__ == "__main__":
    main()
