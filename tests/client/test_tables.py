"""Every kind of table gets the numbers that plain HTTP gets, whole or in pieces."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from pcaserve.client import Client, Error, InvalidRequest
from tests import calls

FRAMES = {
    "pandas": lambda frame: frame,
    "nullable": lambda frame: frame.convert_dtypes(),
    "objects": lambda frame: frame.astype(object),
    "shouting": lambda frame: frame.rename(columns=str.upper),
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "batch": pa.RecordBatch.from_pandas,
    "records": lambda frame: frame.to_dict("records"),
}
UNNAMED = {
    "array": lambda rows: rows,
    "fortran": np.asfortranarray,
    "big-endian": lambda rows: rows.astype(">f8"),
    "lists": lambda rows: np.where(np.isnan(rows), None, rows).tolist(),
    "masked": lambda rows: np.ma.array(np.nan_to_num(rows), mask=np.isnan(rows)),
    "pandas": pd.DataFrame,
    "nullable": lambda rows: pd.DataFrame(rows).convert_dtypes(),
}


@pytest.fixture
def gappy(leak):
    leak.iloc[250, 1] = np.nan
    return leak


def assert_same(found, expected):
    assert found.anomaly.tolist() == expected["anomaly"]
    assert found.missing.tolist() == expected["missing"]
    for field in ("anomaly_score", "reconstruction_error", "t2"):
        assert_allclose(getattr(found, field), expected[field], rtol=1e-9)


@pytest.mark.parametrize("kind", FRAMES)
def test_columns_are_matched_by_name(client, http, pump, gappy, small_pieces, kind):
    shuffled = gappy[gappy.columns[::-1]].assign(site="north")
    assert_same(client.score(pump, FRAMES[kind](shuffled)), calls.score(http, pump, gappy.values))


@pytest.mark.parametrize("kind", UNNAMED)
def test_unnamed_columns_are_matched_by_position(client, http, pump, gappy, small_pieces, kind):
    rows = gappy.to_numpy()
    assert_same(client.score(pump, UNNAMED[kind](rows)), calls.score(http, pump, rows))


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow", "records"])
def test_fitting_a_frame_equals_fitting_its_file(client, pump, normal, name, kind):
    made, expected = client.fit(name, FRAMES[kind](normal)), client.describe(pump)
    assert made.columns == expected.columns
    assert_allclose(made.explained_variance, expected.explained_variance, rtol=1e-9)


def test_results_keep_the_index(client, pump, leak, small_pieces):
    leak = leak.iloc[[*range(299, -1, -1), 7]]  # neither sorted nor unique
    scores, rows = client.project(pump, leak), client.reconstruct(pump, leak)
    frame = client.score(pump, leak, include=["scores", "reconstruction", "causes"]).frame()
    for result in (scores, rows, frame):
        assert result.index.equals(leak.index)
    assert list(rows.columns) == list(leak.columns)
    pd.testing.assert_frame_equal(client.inverse(pump, scores), rows)
    assert_allclose(frame["pc1"], scores["pc1"])
    assert_allclose(frame["reconstruction.flow"], rows["flow"])
    assert frame["cause1.column"].iloc[0] == "pressure"


@pytest.mark.parametrize("kind", ["polars", "arrow"])
def test_results_are_of_the_callers_kind(client, pump, leak, kind):
    rows = FRAMES[kind](leak)
    assert type(client.score(pump, rows, include="causes").frame()) is type(rows)
    scores = client.project(pump, rows, n_components=1)
    assert type(scores) is type(rows)
    assert_allclose(scores["pc1"], client.project(pump, leak.to_numpy())[:, 0])


def test_sparse_matrices(client, name, small_pieces):
    matrix = sparse.random_array((400, 30), density=0.2, rng=0)
    client.fit(name, matrix, n_components=3)
    assert_allclose(client.project(name, matrix), client.project(name, matrix.toarray()), atol=1e-9)


def test_a_split_series_equals_the_whole_one(client, http, normal, leak, name, small_pieces):
    client.fit(name, normal, temporal=True)
    expected = calls.score(http, name, leak.to_numpy())["anomaly_score"]
    whole = client.score(name, leak)
    assert_allclose(whole.anomaly_score, expected, rtol=1e-9)
    series = client.series(name)
    first = series.score(leak[:185])
    with pytest.raises(InvalidRequest):
        series.score(leak[["flow"]])
    second = client.series(name, series.state).score(leak[185:], include="causes")
    assert (whole.warm, first.warm, second.warm) == (False, False, True)
    assert_allclose([*first.anomaly_score, *second.anomaly_score], expected, rtol=1e-9)


def test_a_series_whose_state_is_too_long_for_a_reply_header(client, name):
    client.fit(name, calls.plant_rows(100, 4000), temporal=True, n_components=2)
    series = client.series(name)
    assert [series.score(calls.plant_rows(2, 4000)).warm for _ in range(2)] == [False, True]


def test_one_version_answers_although_the_alias_moves(
    client, server, normal, leak, name, small_pieces
):
    client.fit(name, normal, n_components=1)
    client.fit(name, normal, n_components=3)
    client.promote(name, 1)
    hooks = {"response": [lambda response: client.promote(name, 2)]}
    with Client(server.url, event_hooks=hooks, trust_env=False) as overtaken:
        found = overtaken.score(name, leak.to_numpy())
    assert (found.version, client.describe(name).version) == (1, 2)
    assert_allclose(found.t2, client.score(f"{name}@1", leak).t2)


def test_an_error_counts_rows_from_the_start_of_the_batch(client, pump, leak, small_pieces):
    leak.iloc[250, 0] = np.inf
    with pytest.raises(InvalidRequest, match=r"^Row 251\b"):
        client.score(pump, leak)


@pytest.mark.parametrize(
    "rows", [[], [1.0, 2.0], [[1, 2], [3]], [["a"] * 6], np.empty((0, 6)), pd.DataFrame(), {"a": 1}]
)
def test_what_is_no_table_is_refused(client, pump, rows):
    with pytest.raises(InvalidRequest):
        client.score(pump, rows)


def test_absent_flags_never_read_as_no_anomaly(client, normal, name):
    client.fit(name, normal, detector="none")
    found = client.score(name, normal)
    assert "anomaly" not in found.frame()
    with pytest.raises(Error, match="no detector"):
        bool(found.anomaly)


@pytest.mark.parametrize(
    ("setup", "allowed"),
    [("rows = [[1.0] * 6]", ()), ("import polars; rows = polars.read_csv(path)", ("polars",))],
)
def test_it_loads_neither_the_server_nor_libraries_the_caller_does_not_use(
    server, pump, setup, allowed
):
    program = (
        f"import sys; path = {str(calls.SAMPLES / 'pump.csv')!r}; {setup}\n"
        "from pcaserve.client import Client\n"
        f"Client({server.url!r}, trust_env=False).score({pump!r}, rows); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    heavy = {"pandas", "polars", "pyarrow", "sklearn", "scipy", "pydantic", "fastapi"}
    assert heavy.intersection(loaded) == set(allowed)
    assert {name.split(".")[1] for name in loaded if name.startswith("pcaserve.")} == {"client"}
