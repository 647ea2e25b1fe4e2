"""Fits on a real Dask scheduler with two worker processes, all on loopback."""

import json
import os
import signal

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

from pcaserve.errors import Invalid
from pcaserve.formats.body import Body, Limits
from pcaserve.formats.media import PARQUET
from pcaserve.operations.options import FitOptions
from pcaserve.operations.portable import archive
from pcaserve.operations.training import cluster
from pcaserve.operations.training.cluster_parts import find_parts
from tests import calls
from tests.cli.commands import Commands

NAMES = list("abcdef")
LIMITS = Limits(1000, 1 << 30, 1 << 30)


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            local_directory=tmp_path_factory.mktemp("dask"),
            scheduler_kwargs={"dashboard": False},
            **options,
        ) as running,
        Client(running, set_as_default=False) as client,
    ):
        yield client


def write_parts(folder, rows, cuts):
    """Each part has its columns in an order of its own, except the first."""
    for number, part in enumerate(np.split(rows, cuts)):
        frame = pd.DataFrame(part, columns=NAMES).assign(site="north")
        frame[np.roll(frame.columns, number)].to_parquet(folder / f"part-{number}.parquet")
    return str(folder / "*.parquet")


def fit(dask, pattern, progress=lambda done: None, **options):
    parts = [Body(path, PARQUET) for path in find_parts([pattern])]
    return cluster.fit(dask.scheduler.address, parts, FitOptions(**options), LIMITS, progress)


def register(http, name, contents):
    return calls.ok(http.post(f"/v1/models/{name}/import", content=archive.pack(contents)), 201)


def assert_equals_one_machine(http, name, rows, rtol=1e-9, **options):
    calls.fit(http, name, rows, **options)
    split, whole = (calls.ok(http.get(f"/v1/models/{name}@{n}/parameters")) for n in (1, 2))
    for field in ("mean", "scale", "explained_variance", "noise_variance"):
        assert_allclose(split[field], whole[field], rtol=rtol)
    assert_allclose(split["components"], whole["components"], atol=rtol)


def test_the_command_registers_the_single_machine_fit(dask, server, http, name, tmp_path):
    rows = calls.plant_rows(20_000) + 1e4
    # Among them are an empty part, a single row, and more than ten, whose order is by number.
    pattern = write_parts(tmp_path, rows, [0, 500, 501, 505, *range(2000, 20_000, 2000)])
    arguments = ("--scheduler", dask.scheduler.address, "--n-components", 3, "--tag", "by:dask")
    made = Commands(server.url).json("fit", name, pattern, "--temporal", *arguments)
    assert (made["columns"], made["n_samples"]) == (NAMES, 20_000)
    assert made["options"]["tag"] == ["by:dask"]
    assert_equals_one_machine(http, name, rows, n_components=3, temporal=True)

    later = calls.plant_rows(seed=1) + 1e4
    split, whole = (calls.score(http, f"{name}@{n}", later)["anomaly_score"] for n in (1, 2))
    assert_allclose(split, whole, rtol=1e-6)
    assert calls.ok(calls.post(http, f"{name}@1/update", rows[:50]), 201)["n_samples"] == 20_050


def test_faint_directions_keep_their_digits(dask, http, name, tmp_path):
    random = np.random.default_rng(0)
    rows = random.normal(size=(900, 6)) * np.logspace(0, -5, 6)
    rows = rows @ np.linalg.qr(random.normal(size=(6, 6))).Q
    options = {"n_components": 6, "standardize": False}
    register(http, name, fit(dask, write_parts(tmp_path, rows, [300, 600]), **options))
    assert_equals_one_machine(http, name, rows, **options)


@pytest.mark.parametrize(
    ("damage", "options", "message"),
    [
        (lambda part: part.drop(columns="c"), {}, "part-1.*needs 'c'"),
        (lambda part: part.assign(c=part.c.shift()), {}, "part-1.*gaps"),
        (lambda part: part, {"robust": True}, "cannot be split"),
        (lambda part: part, {"kernel": "rbf"}, "cannot be split"),
    ],
)
def test_what_cannot_be_done_across_parts_is_refused(dask, tmp_path, damage, options, message):
    pattern, path = write_parts(tmp_path, calls.plant_rows(), [100]), tmp_path / "part-1.parquet"
    damage(pd.read_parquet(path)).to_parquet(path)
    with pytest.raises(Invalid, match=message):
        fit(dask, pattern, **options)


def test_a_column_that_starts_late_is_not_left_out_unseen(dask, tmp_path):
    rows = calls.plant_rows()
    rows[:100, 2] = np.nan
    pattern = write_parts(tmp_path, rows, [100])
    with pytest.raises(Invalid, match="'c' is empty"):
        fit(dask, pattern)
    assert json.loads(fit(dask, pattern, exclude=["c"]).facts)["columns"] == list("abdef")


def test_a_worker_is_killed_mid_fit(dask, http, name, tmp_path):
    rows = calls.plant_rows(40_000)
    pattern = write_parts(tmp_path, rows, range(500, 40_000, 500))
    pids, unfinished = dask.run(os.getpid), []

    def kill_a_busy_worker(done):
        if not unfinished:
            worker, tasks = max(dask.processing().items(), key=lambda entry: len(entry[1]))
            os.kill(pids[worker], signal.SIGKILL)
            unfinished.extend(tasks)

    register(http, name, fit(dask, pattern, kill_a_busy_worker))
    assert unfinished
    assert_equals_one_machine(http, name, rows)
