"""From starting the process to the first scored row, and the memory of one idle worker."""

import time
from functools import partial
from typing import NamedTuple

from benchmarks.harness.contenders import KSERVE, MLSERVER, OURS, prepare_models
from benchmarks.harness.data import COLUMNS, JSON, Plant
from benchmarks.harness.environments import NotInstalled
from benchmarks.harness.machine import LOAD_CORE, on_cores
from benchmarks.harness.report import Table, Target
from benchmarks.harness.run import medians

# Long enough for whatever a service still loads in the background to count.
_IDLE_SECONDS = 1


class Footprint(NamedTuple):
    seconds: float
    megabytes: float


def measure(run):
    plant = Plant(COLUMNS, run.seed)
    prepare_models(run.folder, plant)
    calls = {}
    for contender in (OURS, KSERVE, MLSERVER):
        try:
            server = contender.start(run.folder)
        except NotInstalled as reason:
            yield f"{contender.name} is left out. {reason}"
            continue
        # A first start compiles bytecode and fills the page cache.
        with server:
            calls[contender.name] = partial(_start, contender, server, plant.rows(1))
    found = {name: medians(starts) for name, starts in run.interleaved(calls).items()}
    yield Table(
        "One core, with a stored model. Memory is resident, summed over a service's processes.",
        ["Service", "Start to first answer, s", "Idle memory, MB"],
        [[name, *footprint] for name, footprint in found.items()],
    )
    if theirs := found.get(KSERVE.name):
        ours = found[OURS.name]
        yield Target("Start to first answer, KServe's over ours", theirs.seconds / ours.seconds, 1)
        yield Target("Idle memory, KServe's over ours", theirs.megabytes / ours.megabytes, 1)


def _start(contender, server, row):
    with on_cores(LOAD_CORE), server:
        contender.score(server, row, JSON)
        seconds = time.perf_counter() - server.started
        time.sleep(_IDLE_SECONDS)
        return Footprint(seconds, server.resident_bytes() / 1e6)
