"""Where a scoring request runs: on the event loop, in a thread, or in another process.

A hand-over costs more than a small request does, while a large one on the loop would stall all
others. So each request runs in the nearest place that its size allows.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Protocol

from pcaserve.errors import TooLarge
from pcaserve.formats.body import Body, Limits
from pcaserve.formats.media import ARROW, JSON, NPY, NPZ, unpacks_large
from pcaserve.operations.metrics import CountersByModel
from pcaserve.operations.registry.served import Served
from pcaserve.operations.runtime.uploads import Workspace
from pcaserve.operations.runtime.workers import WorkerPool
from pcaserve.operations.scoring.tasks import Answer, OverBudget, Room
from pcaserve.pca.rows import Progress

# About as many bytes as are parsed in a millisecond or two, and a few milliseconds of effort.
MAX_LOOP_BYTES = 8 << 20
_LOOP_BYTES = {NPY: MAX_LOOP_BYTES, JSON: 1280 << 10, ARROW: 128 << 10}
_OTHER_LOOP_BYTES = 16 << 10
_LOOP_BUDGET = 1_000_000
_THREAD_BUDGET = 20_000_000
# A worker must first be sent the model, at about one unit of effort for this much of its weight.
_WEIGHT_PER_EFFORT = 3
# Formats that may be packed, but tell their unpacked size before they are unpacked.
_SIZED_TYPES = (ARROW, NPZ)
_LOOP_UNPACKED_BYTES, _THREAD_UNPACKED_BYTES = 1 << 20, 32 << 20


class Asking(Protocol):
    """What a door asks of a version. It must pickle, to run in another process."""

    def answer(self, served: Served, body: Body, state: str | None, room: Room) -> Answer: ...


def memory_limit(content_type: str) -> int:
    """The largest body that is handled in memory. Parsers of text hold the GIL while they run."""
    return (16 if content_type in (NPY, ARROW) else 4) << 20


class Scorer:
    def __init__(
        self, pool: WorkerPool, threads: int, limits: Limits, counters: CountersByModel
    ) -> None:
        self.pool = pool
        self._threads = ThreadPoolExecutor(threads, "scoring")
        self._limits = limits
        self._on_loop = Room(limits, _LOOP_BUDGET)
        self._packed_on_loop = Room(_unpacking_to(_LOOP_UNPACKED_BYTES, limits), _LOOP_BUDGET)
        self._thread_limits = _unpacking_to(_THREAD_UNPACKED_BYTES, limits)
        self._counters = counters

    def answer_at_once(
        self, served: Served, task: Asking, body: Body, state: str | None
    ) -> Answer | None:
        """The answer, if it is little enough work for the event loop."""
        if not isinstance(body.content, bytes) or body.gzipped:
            return None
        if len(body.content) > _loop_bytes(body.content_type):
            return None
        room = self._packed_on_loop if body.content_type == ARROW else self._on_loop
        try:
            result = task.answer(served, body, state, room)
        except OverBudget:
            return None
        except TooLarge:
            if room is self._on_loop:
                raise
            return None
        return self._counted(served, result)

    async def answer_elsewhere(
        self,
        served: Served,
        task: Asking,
        body: Body,
        state: str | None,
        workspace: Workspace,
        admitted: bool,
    ) -> Answer:
        """The answer, whose content may be a file in the workspace."""
        call = partial(task.answer, served, body, state)
        if _suits_a_thread(body):
            room = Room(self._thread_limits, _THREAD_BUDGET + served.weight / _WEIGHT_PER_EFFORT)
            with suppress(OverBudget, TooLarge):
                result = await asyncio.get_running_loop().run_in_executor(self._threads, call, room)
                return self._counted(served, result)
        run = self.pool.run if admitted else self.pool.admit_and_run
        room = Room(self._limits, scratch=workspace.subfolder())
        return self._counted(served, await run(partial(_in_worker, call, room)))

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        await self.pool.close()

    def _counted(self, served: Served, result: Answer) -> Answer:
        counters = self._counters[served.record.model]
        counters.rows.inc(result.rows)
        counters.expected_anomalies.inc(result.expected_anomalies)
        if result.anomalies:
            counters.anomalies.inc(result.anomalies)
        if result.missing_cells:
            counters.missing_cells.inc(result.missing_cells)
        return result


def _unpacking_to(most_bytes: int, limits: Limits) -> Limits:
    return replace(limits, max_unpacked_bytes=min(limits.max_unpacked_bytes, most_bytes))


@lru_cache(maxsize=64)
def _loop_bytes(content_type: str) -> int:
    if unpacks_large(content_type) and content_type != ARROW:
        return 0
    return _LOOP_BYTES.get(content_type.partition(";")[0], _OTHER_LOOP_BYTES)


def _suits_a_thread(body: Body) -> bool:
    return (
        isinstance(body.content, bytes)
        and len(body.content) <= memory_limit(body.content_type)
        and not body.gzipped
        and (body.content_type in _SIZED_TYPES or not unpacks_large(body.content_type))
    )


def _in_worker(call: partial[Answer], room: Room, _progress: Progress) -> Answer:
    return call(room)
