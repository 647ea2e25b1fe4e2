"""Prometheus metrics. Every label takes a bounded number of values."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    generate_latest,
    multiprocess,
)

OTHER_MODELS = "_other"

_REGISTRY = CollectorRegistry()
_REQUEST_SECONDS = (0.0005, 0.002, 0.01, 0.05, 0.25, 1, 5, 30, 300)
_FIT_SECONDS = (0.25, 1, 5, 30, 120, 600, 3600)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"pcaserve_{name}", meaning, labels, registry=_REGISTRY)


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(
        f"pcaserve_{name}", meaning, labels, registry=_REGISTRY, multiprocess_mode="livesum"
    )


def _histogram(name: str, meaning: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
    return Histogram(f"pcaserve_{name}", meaning, labels, registry=_REGISTRY, buckets=buckets)


_REQUESTS = _counter("requests", "Requests answered.", "route", "method", "status")
_LATENCY = _histogram("request_duration_seconds", "Time to answer.", _REQUEST_SECONDS, "route")
_ROWS = _counter("rows", "Rows scored, projected, inverted or reconstructed.", "model")
_ANOMALIES = _counter("anomalies", "Rows flagged.", "model")
_EXPECTED = _counter("expected_anomalies", "Rows scored times their false-alarm rate.", "model")
_MISSING = _counter("missing_cells", "Gaps in scored rows.", "model")
FITS = _counter("fits", "Fits, updates and calibrations that ended.", "outcome")
FIT_SECONDS = _histogram("fit_duration_seconds", "From upload to stored version.", _FIT_SECONDS)
ADMITTED = _gauge("admitted_tasks", "Fits or large batches that run or wait.", "pool")
CACHE_LOADS = _counter("cache_loads", "Versions read from the database.")
CACHE_EVICTIONS = _counter("cache_evictions", "Versions dropped to make room.")
CACHE_BYTES = _gauge("cache_bytes", "Estimated size of the versions in memory.")
CACHE_VERSIONS = _gauge("cache_versions", "Versions in memory.")
DEGRADED = _gauge("degraded_workers", "Workers that cannot reach the database.")


def count_request(route: str, method: str, status: int, seconds: float) -> None:
    requests, latency = _request_series(route, method, status)
    requests.inc()
    latency.observe(seconds)


@cache
def _request_series(route: str, method: str, status: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(route, method, status), _LATENCY.labels(route)


class ModelCounters(NamedTuple):
    rows: Counter
    anomalies: Counter
    expected_anomalies: Counter
    missing_cells: Counter


class CountersByModel(dict[str, ModelCounters]):
    """The first models that are used get series of their own, and the rest share one."""

    def __init__(self, limit: int) -> None:
        self._limit = limit

    def __missing__(self, model: str) -> ModelCounters:
        if len(self) >= self._limit and model != OTHER_MODELS:
            return self[OTHER_MODELS]
        families = (_ROWS, _ANOMALIES, _EXPECTED, _MISSING)
        return self.setdefault(model, ModelCounters(*(each.labels(model) for each in families)))


def exposition() -> bytes:
    """All workers' metrics, in Prometheus's text format."""
    shared = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
    if not shared:
        return generate_latest(_REGISTRY)
    for gauges in Path(shared).glob("gauge_live*.db"):
        try:
            os.kill(int(gauges.stem.rpartition("_")[2]), 0)
        except ProcessLookupError:
            with suppress(FileNotFoundError):
                gauges.unlink()
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)
