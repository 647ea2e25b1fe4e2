"""From upload to stored model, with limits, beside a route that uses pandas and scikit-learn."""

from functools import partial

import numpy as np

from benchmarks.harness import servers
from benchmarks.harness.data import COLUMNS, COMPONENTS, CSV, PARQUET, Plant, encode
from benchmarks.harness.machine import ALL_CORES
from benchmarks.harness.report import Table, Target


def measure(run):
    plant, lines = Plant(COLUMNS, run.seed), []
    setup = {"cores": ALL_CORES, "environment": servers.TUNED_ALLOCATOR}
    with (
        servers.pcaserve(run.folder, **setup) as ours,
        servers.peer("pandas_upload", run.folder, **setup) as theirs,
    ):
        for height in (1000, run.rows(300_000)):
            rows = plant.rows(height).round(4)
            for kind, media_type in (("CSV", CSV), ("Parquet", PARQUET)):
                body = encode(rows, media_type)
                calls = {
                    server: partial(server.fit_new, body, media_type, n_components=COMPONENTS)
                    for server in (ours, theirs)
                }
                variances = [call()["explained_variance"] for call in calls.values()]
                np.testing.assert_allclose(*variances, rtol=1e-8)
                took, name = run.median_seconds(calls), f"{height:,} rows of {kind}"
                lines.append([name, len(body) / 1e6, took[ours] * 1e3, took[theirs] * 1e3])
                yield Target(f"Upload {name}, against pandas", took[theirs] / took[ours], 2)
    yield Table(
        f"{COLUMNS} columns with four decimals, all cores, warm servers, a new model each time "
        "(a later version of a model is answered only after one lease of the registry's cache). "
        "The peer reads with pandas' pyarrow engine and sets limits from five held-out folds.",
        ["Upload", "MB", "pcaserve, ms", "pandas and scikit-learn, ms"],
        lines,
    )
