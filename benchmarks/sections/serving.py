"""Requests a second, beside four other services: one core for the server, one for the load."""

import timeit
from contextlib import ExitStack
from functools import partial

import numpy as np

from benchmarks.harness import load
from benchmarks.harness.contenders import HAND_TUNED, KSERVE, MLSERVER, OURS, PEERS, prepare_models
from benchmarks.harness.data import COLUMNS, COMPONENTS, JSON, NPY, Plant
from benchmarks.harness.environments import NotInstalled
from benchmarks.harness.report import Table, Target
from benchmarks.harness.run import medians
from benchmarks.harness.servers import TUNED_ALLOCATOR
from pcaserve.operations.metrics import CountersByModel, count_request

_ROW_CONNECTIONS, _BATCH_CONNECTIONS = 16, 4
_KEYLESS, _STREAM = "pcaserve without keys", "pcaserve over WebSocket"


def measure(run):
    plant = Plant(COLUMNS, run.seed)
    prepare_models(run.folder, plant)
    yield (
        f"{COLUMNS} columns of full-precision float64, {COMPONENTS} components. pcaserve has keys, "
        "validation and metrics on, and runs its weighted detector; the peers give only the "
        "reconstruction error, its flag and T². pcaserve tunes glibc's allocator itself, through "
        "mallopt, so only the tuned tables compare like with like on that count."
    )
    for allocator, environment in (("default", {}), ("tuned", TUNED_ALLOCATOR)):
        with ExitStack() as stack:
            running = []
            for contender in (OURS, *PEERS):
                try:
                    server = contender.start(run.folder, environment=environment)
                    running.append((contender, stack.enter_context(server)))
                except NotInstalled as reason:
                    yield f"{contender.name} is left out. {reason}"
            if allocator == "default":
                yield from _one_row(run, running, plant.rows(1))
            yield from _json_batch(run, running, plant.rows(1000), allocator)
            yield from _binary_batch(run, running, plant.rows(10_000), allocator)


def _one_row(run, running, row):
    calls = _checked_loads(running, row, JSON, _ROW_CONNECTIONS)
    server, (path, body, headers) = running[0][1], OURS.request(row, JSON)
    stream, reply = path.replace("/score", "/stream"), server.post(path, body, JSON).content
    calls[_STREAM] = partial(load.over_websocket, server, stream, body, reply, _ROW_CONNECTIONS)
    with OURS.start(run.folder, keys=False) as keyless:
        keyless.post(path, body, JSON)
        calls[_KEYLESS] = partial(load.over_http, keyless, path, body, headers, _ROW_CONNECTIONS)
        loads = _medians(run, calls)
    yield _table(f"One row of JSON, {_ROW_CONNECTIONS} connections", loads, 1)

    ours = loads[OURS.name]
    for peer, wanted in ((HAND_TUNED, 2), (KSERVE, 4), (MLSERVER, 4)):
        if peer.name in loads:
            yield Target(f"One row, against {peer.name}", ours.rate / loads[peer.name].rate, wanted)
    yield Target("One row, hand-tuned p99 over ours", loads[HAND_TUNED.name].p99 / ours.p99, 1)
    yield Target("One row, WebSocket against our REST", loads[_STREAM].rate / ours.rate, 1.5)

    keys = 1 - ours.rate / loads[_KEYLESS].rate
    metrics, request = _metrics_seconds(), ours.busy / ours.rate
    yield (
        f"Keys cost {keys:.1%} of the rate (the difference of two noisy rates). Metrics cannot be "
        f"turned off; timed alone, their calls take {metrics * 1e6:.1f} µs of a request's "
        f"{request * 1e6:.1f} µs."
    )
    cost = max(keys, 0) + metrics / request
    yield Target("One row, cost of keys and metrics", cost, at_most=0.15, unit="%")


def _json_batch(run, running, rows, allocator):
    name = f"1,000 rows of JSON, {allocator} allocator"
    loads = _medians(run, _checked_loads(running, rows, JSON, _BATCH_CONNECTIONS))
    yield _table(name, loads, len(rows))
    ours = loads.pop(OURS.name)
    yield Target(f"{name}, against the fastest peer", ours.rate / max(loads.values()).rate, 2)


def _binary_batch(run, running, rows, allocator):
    name = f"10,000 rows of npy, {allocator} allocator"
    loads = _medians(run, _checked_loads(running, rows, NPY, _BATCH_CONNECTIONS))
    yield _table(name, loads, len(rows))
    ratio = loads[OURS.name].rate / loads[HAND_TUNED.name].rate
    yield Target(f"{name}, against {HAND_TUNED.name}", ratio, 3 if allocator == "default" else 1.3)


def _checked_loads(running, rows, media_type, connections):
    """A load for each contender that takes this type, once its reply has agreed with ours."""
    calls, expected = {}, OURS.score(running[0][1], rows, media_type)
    for contender, server in running:
        if media_type in contender.paths:
            found = contender.score(server, rows, media_type)
            np.testing.assert_allclose(found, expected, rtol=1e-8, err_msg=contender.name)
            request = contender.request(rows, media_type)
            calls[contender.name] = partial(load.over_http, server, *request, connections)
    return calls


def _medians(run, calls):
    return {name: medians(loads) for name, loads in run.interleaved(calls).items()}


def _table(caption, loads, height):
    ours = loads[OURS.name].rate
    rows = [
        [name, rate * height, p99 * 1e3, f"{busy:.0%}", busy / rate * 1e6, f"{ours / rate:.2f}×"]
        for name, (rate, p99, busy) in loads.items()
    ]
    header = ["Service", "Rows/s", "p99, ms", "Core busy", "CPU a request, µs", "pcaserve is"]
    return Table(caption, header, rows)


def _metrics_seconds():
    """What scoring one normal row spends on metrics."""
    by_model, repeats = CountersByModel(1), 10_000

    def count():
        count_request("/v1/models/{ref}/score", "POST", 200, 1e-4)
        counters = by_model["plant"]
        counters.rows.inc(1)
        counters.expected_anomalies.inc(0.01)

    return min(timeit.repeat(count, number=repeats)) / repeats
