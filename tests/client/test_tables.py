"""Every kind of table gets the numbers that plain HTTP gets, whole or in pieces."""

import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from pcaserve.client import Client, Error, InvalidRequest
from tests import calls


def as_decimal(cell):
    return Decimal(cell) if isinstance(cell, float) else cell


FRAMES = {
    "pandas": lambda frame: frame,
    "nullable": lambda frame: frame.convert_dtypes(),
    "objects": lambda frame: frame.astype(object),
    "shouting": lambda frame: frame.rename(columns=str.upper),
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "batch": pa.RecordBatch.from_pandas,
    "records": lambda frame: frame.to_dict("records"),
    "series": lambda frame: [row for _, row in frame.iterrows()],
    "named tuples": lambda frame: tuple(frame.convert_dtypes().itertuples(index=False)),
    "decimals": lambda frame: frame.map(as_decimal).to_dict("records"),
}
UNNAMED = {
    "array": lambda rows: rows,
    "fortran": np.asfortranarray,
    "big-endian": lambda rows: rows.astype(">f8"),
    "lists": lambda rows: np.where(np.isnan(rows), None, rows).tolist(),
    "masked": lambda rows: np.ma.array(np.nan_to_num(rows), mask=np.isnan(rows)),
    "pandas": pd.DataFrame,
    "nullable": lambda rows: pd.DataFrame(rows).convert_dtypes(),
    "pd.NA": lambda rows: pd.DataFrame(rows).convert_dtypes().to_numpy(),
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


def test_a_few_rows_of_a_frame_give_what_many_do(client, pump, gappy):
    shuffled, whole = gappy[gappy.columns[::-1]], client.score(pump, gappy)
    for few in (slice(0, 1), slice(5, 25), slice(245, 255)):
        assert_allclose(client.score(pump, shuffled[few]).t2, whole.t2[few], rtol=1e-9)


@pytest.mark.parametrize("fitted", [[0, 1, 2, 3, 4, 5], [3, 1, 2, 0, 5, 4], [4, 0, 2]])
def test_integer_labels_are_names_to_a_model_fitted_on_them(client, name, small_pieces, fitted):
    frame = pd.DataFrame(calls.plant_rows())
    client.fit(name, frame[fitted], n_components=2)
    expected = client.score(name, frame[fitted].to_numpy()).t2
    for rows in (frame, frame[[5, 4, 3, 2, 1, 0]]):
        assert_allclose(client.score(name, rows).t2, expected, rtol=1e-9)
        assert_allclose((client.reconstruct(name, rows) - rows)[fitted], 0, atol=0.6)
        mean = client.parameters(client.update(f"{name}@1", rows).ref).mean
        assert_allclose(mean, frame[fitted].mean(), rtol=1e-9)
        client.delete(client.describe(name).ref)


def test_integer_labels_out_of_order_are_refused_where_the_model_has_no_names(client, name):
    rows = calls.plant_rows()
    client.fit(name, rows)
    shuffled = pd.DataFrame(rows)[[1, 0, 2, 3, 4, 5]]
    for call in (client.score, client.project, client.update, client.calibrate, client.map):
        with pytest.raises(InvalidRequest, match="out of order"):
            call(name, shuffled)
    assert_allclose(client.score(name, shuffled.sort_index(axis=1)).t2, client.score(name, rows).t2)
    scores = client.project(name, rows)
    assert_allclose(client.inverse(name, pd.DataFrame(scores)), client.inverse(name, scores))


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
    ("rows", "message"),
    [
        ([], "rows × columns"),
        ([1.0, 2.0], r"one row is \[row\]"),
        ([[1, 2], [3]], "not a table"),
        ([["a"] * 6], "floats or integers"),
        (np.empty((0, 6)), "no rows"),
        (pd.DataFrame(), "no rows"),
        (pd.DataFrame({"flow": [1j, 2j]}), "'flow' has the type complex128"),
        ({"flow": 1}, r"type dict. Send one row as \[row\]"),
        ("flow\n1\n", "type str. Read the file"),
        (pl.LazyFrame({"flow": [1]}), "type LazyFrame. Convert it"),
        (None, "type NoneType. Send an array"),
    ],
)
def test_what_is_no_table_is_refused(client, pump, name, rows, message):
    for call, ref in ((client.score, pump), (client.fit, name)):
        with pytest.raises(InvalidRequest, match=message):
            call(ref, rows)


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
