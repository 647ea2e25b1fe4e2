"""Every operation through every door, one request at a time, from one row to a million."""

import math
import statistics
import sys
import time
from functools import cache, partial
from itertools import product

import numpy as np

from benchmarks.harness import servers
from benchmarks.harness.machine import ALL_CORES, on_cores
from benchmarks.harness.report import Table, Target
from benchmarks.harness.run import seconds
from benchmarks.sections.doors.entrances import COMMAND_LINE, DOORS, REFERENCE, Entrances
from benchmarks.sections.doors.work import OPERATIONS, Case, Models

_HEIGHTS, _WIDTHS = (1, 100, 10_000, 1_000_000), (8, 52, 768, 4000)
_MOST_CELLS, _FRESH_SHAPES, _MOST_FRESH_CELLS = 52_000_000, 2, 300_000
_LARGE_CELLS = 1_000_000
# Calls are repeated for at least the short time, and no longer once they have taken the long one.
_SHORT_SECONDS, _LONG_SECONDS = 0.04, 0.25
_LISTED_GAPS = 10


def measure(run):
    random = np.random.default_rng(run.seed)
    fresh = [_fresh_shape(random) for _ in range(_FRESH_SHAPES)]
    in_full = [(100, 52)] if run.quick else [(1, 52), (100, 52), (10_000, 52), *fresh]
    shapes = [(h, w) for w, h in product(_WIDTHS, _HEIGHTS) if h * w <= _MOST_CELLS]
    shapes = [(1, 8), (1000, 8), (20_000, 52)] if run.quick else shapes
    yield (
        "Milliseconds a call, on all cores, with keys on. Bodies are encoded beforehand and "
        "replies, in the body's format, are not parsed, except by the client and the command "
        f"line (a new process, on a file). {REFERENCE} runs in process, with no transport: for "
        "`fit` with five-fold limits, and for `kernel` only KernelPCA's transform. `gaps` has a "
        "tenth of its cells missing. Causes for npy come as Arrow. A dash is a pair that does not "
        "exist or is not worth its time."
    )
    times, failures = {}, []
    with on_cores(ALL_CORES), servers.pcaserve(run.folder, ALL_CORES) as server:
        entrances = Entrances(server, run.folder)
        models = cache(partial(Models, server, seed=run.seed))
        for shape in dict.fromkeys(in_full + shapes):
            print(f"({_label(shape)} at {time.strftime('%X')})", file=sys.stderr)
            case = Case(models(shape[1]), shape[0])
            for operation, door in product(case.operations, DOORS):
                if shape in in_full or operation == "score" or door in ("npy", REFERENCE):
                    try:
                        if call := entrances.call(door, operation, case):
                            slow = door == COMMAND_LINE or case.rows.size > _LARGE_CELLS
                            times[shape, operation, door] = 1e3 * _typical(call, run.rounds, slow)
                    except RuntimeError as error:
                        failures.append(f"- {_label(shape, operation, door)}: {error}")
        yield _client_against_npy(run, entrances, models(52))
    yield from _tables(times, in_full, shapes)
    if failures:
        yield "\n".join(["Calls that failed:", "", *failures])
    yield Target("Calls that failed", len(failures), at_most=0, unit="")


def _client_against_npy(run, entrances, models):
    case = Case(models, run.rows(1_000_000))
    calls = {door: entrances.call(door, "score", case) for door in ("client", "npy")}
    client, raw = run.median_seconds(calls).values()
    name = f"{_label(case.rows.shape)}, the client's time over raw npy"
    return Target(name, client / raw, at_most=1.5)


def _fresh_shape(random):
    width = round(math.exp(random.uniform(math.log(3), math.log(1000))))
    return round(math.exp(random.uniform(math.log(2), math.log(_MOST_FRESH_CELLS / width)))), width


def _typical(call, rounds, may_be_slow):
    """The first call is a warm-up, unless it is so long that warming makes no difference."""
    if (first := seconds(call)) > _LONG_SECONDS and may_be_slow:
        return first
    times = []
    while sum(times) < (_LONG_SECONDS if len(times) < rounds else _SHORT_SECONDS):
        times.append(seconds(call))
    return statistics.median(times)


def _label(shape, *rest):
    return ", ".join([f"{shape[0]:,} × {shape[1]:,}", *rest])


def _tables(times, in_full, shapes):
    for shape in in_full:
        rows = [[name, *(times.get((shape, name, door)) for door in DOORS)] for name in OPERATIONS]
        yield Table(_label(shape), ["Operation", *DOORS], [row for row in rows if any(row[1:])])
    yield Table(
        "`score` by shape",
        ["Shape", *DOORS],
        [[_label(at), *(times.get((at, "score", door)) for door in DOORS)] for at in shapes],
    )
    for door in ("npy", REFERENCE):
        yield Table(
            f"Every operation by shape: {door}",
            ["Shape", *OPERATIONS],
            [[_label(at), *(times.get((at, name, door)) for name in OPERATIONS)] for at in shapes],
        )
    yield _worst(times, f"{REFERENCE} in process", lambda at, name: (at, name, REFERENCE))
    yield _worst(times, "a plain score through npy", lambda at, name: (at, "score", "npy"), True)


def _worst(times, yardstick, like, only_scoring=False):
    """The command line is left out: at these sizes its time is Python's start."""
    gaps = [
        (took / times[like(shape, name)], _label(shape, name, door), took)
        for (shape, name, door), took in times.items()
        if door not in (REFERENCE, COMMAND_LINE)
        and like(shape, name) in times
        and not (only_scoring and name in ("fit", "update"))
    ]
    rows = [[label, took, f"{gap:.1f}×"] for gap, label, took in sorted(gaps, reverse=True)]
    return Table(f"The worst gaps to {yardstick}", ["Call", "ms", "As long"], rows[:_LISTED_GAPS])
