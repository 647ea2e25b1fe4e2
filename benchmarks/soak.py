"""Does memory stay flat? Two replicas behind nginx serve more models than their caches hold.

Scores go to random models, while others are refitted, promoted and pruned. It needs nginx and
PostgreSQL. From the checkout:

    python -m benchmarks.soak
"""

import argparse
import random
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import psutil
from prometheus_client.parser import text_string_to_metric_families

from pcaserve.store import versions
from pcaserve.store.database import Database
from pcaserve.store.records import Contents
from tests.calls import fit, ok, plant_rows, promote, score
from tests.deploy.cluster import Cluster, Replica, running_cluster
from tests.deploy.load import Load

COLUMNS = 52
TRAINING_ROWS = 300
BATCH_SIZES = (1, 1, 1, 10, 100)
REFITS_PER_SECOND = 1
SAMPLE_SECONDS = 5
TABLE_LINES = 10
MIB = 1 << 20


def fill_registry(cluster: Cluster, names: list[str]) -> None:
    """Store one fit under every name, which is far quicker than a fit for each."""
    fit(cluster.http, "template", plant_rows(TRAINING_ROWS, COLUMNS))
    with closing(Database(cluster.database_url)) as database:
        record, arrays = versions.load_version(database, "template", 1)
        contents = Contents(record.facts, arrays, versions.load_lineage(database, "template", 1))
        for name in names:
            versions.add_version(database, name, contents, "import")


def refit(http: httpx.Client, name: str) -> None:
    """Fit a version, promote it, and delete the last but one, which no request still uses."""
    rows = plant_rows(TRAINING_ROWS, COLUMNS, seed=random.getrandbits(32))
    version = fit(http, name, rows)["version"]
    ok(promote(http, name, version))
    if version > 2:
        ok(http.delete(f"/v1/models/{name}/versions/{version - 2}"), 204)


def score_any(http: httpx.Client, names: list[str], rows: np.ndarray) -> None:
    score(http, random.choice(names), rows[: random.choice(BATCH_SIZES)].tolist())


def resident_mib(replica: Replica) -> tuple[float, float]:
    """The server's resident memory, and that of its largest worker process."""
    workers = [worker.memory_info().rss for worker in replica.worker_processes()]
    return psutil.Process(replica.process.pid).memory_info().rss / MIB, max([0, *workers]) / MIB


def metric(replica: Replica, name: str) -> float:
    families = text_string_to_metric_families(replica.http.get("/metrics").text)
    return sum(each.value for family in families for each in family.samples if each.name == name)


def watch(cluster: Cluster, seconds: float) -> np.ndarray:
    """A row a sample: minutes, then each replica's server and worker in MiB."""
    started, samples = time.monotonic(), []
    while (elapsed := time.monotonic() - started) < seconds + SAMPLE_SECONDS:
        sizes = [size for replica in cluster.replicas for size in resident_mib(replica)]
        samples.append([elapsed / 60, *sizes])
        time.sleep(SAMPLE_SECONDS)
    return np.array(samples)


def report_memory(samples: np.ndarray) -> None:
    print("| Minute | Server 1, MiB | Its worker | Server 2, MiB | Its worker |")
    print("|---|---|---|---|---|")
    for line in np.unique(np.linspace(0, len(samples) - 1, TABLE_LINES + 1).round().astype(int)):
        print("|", " | ".join(f"{value:.1f}" for value in samples[line]), "|")
    # The first half is left out, since the caches and the metrics' series fill in it.
    settled = samples[len(samples) // 2 :]
    slopes = np.polyfit(settled[:, 0], settled[:, 1:], 1)[0]
    print("| Trend a minute, second half |", " | ".join(f"{s:+.2f}" for s in slopes), "|")


def soak(cluster: Cluster, models: int, seconds: float, rate: float) -> list[str]:
    """Runs the soak, prints its figures, and returns the failed requests."""
    names = [f"plant{number}" for number in range(models)]
    fill_registry(cluster, names)

    score_one = partial(score_any, names=names, rows=plant_rows(max(BATCH_SIZES), COLUMNS))
    load = partial(Load, cluster.nginx.url, max_seconds=seconds + SAMPLE_SECONDS)
    with (
        load(score_one, rate) as scores,
        load(lambda http: refit(http, random.choice(names)), REFITS_PER_SECOND, 1) as refits,
    ):
        samples = watch(cluster, seconds)

    report_memory(samples)
    failures = scores.failures + refits.failures
    print(f"\n{scores.answered:,} scores, {refits.answered:,} refits and alias moves, ", end="")
    print(f"{len(failures)} failed, over {models:,} models")
    for number, replica in enumerate(cluster.replicas, 1):
        held = metric(replica, "pcaserve_cache_versions")
        evicted = metric(replica, "pcaserve_cache_evictions_total")
        print(f"Replica {number} holds {held:,.0f} versions and has evicted {evicted:,.0f}")
    return failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--models", type=int, default=1000)
    parser.add_argument("--rate", type=float, default=50, help="scoring requests a second")
    parser.add_argument("--cache", default="32MiB", help="each replica's PCASERVE_CACHE_BYTES")
    given = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        running_cluster(Path(folder), cache_bytes=given.cache) as cluster,
    ):
        failures = soak(cluster, given.models, given.minutes * 60, given.rate)
    if failures:
        sys.exit(f"The first failure: {failures[0]}")


if __name__ == "__main__":
    main()
