"""npy, Parquet, Arrow and xlsx."""

from datetime import date, datetime, timedelta
from decimal import Decimal
from io import BytesIO

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pcaserve.formats.media import ARROW, NPY, PARQUET, XLSX
from tests.formats.bodies import arrow, npy, parquet, xlsx

TABLES = pytest.mark.parametrize(("write", "media_type"), [(parquet, PARQUET), (arrow, ARROW)])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f8", ">f8", "<f4", "<f2", "<i8", ">i2", "u1"])
def test_npy_of_any_real_type_and_order(read, dtype, order):
    values = np.asarray(np.arange(12).reshape(4, 3), dtype, order)
    assert read.score(npy(values), 3, NPY) == read.fit(npy(values), NPY)[1] == values.tolist()
    coarsest = values.dtype if values.dtype.kind == "f" else float
    assert read.table(npy(values), NPY).epsilon == np.finfo(coarsest).eps


@pytest.mark.parametrize("order", "CF")
def test_a_long_npy_is_read_in_blocks_as_often_as_asked(read, refusal, order):
    values = np.asarray(np.random.default_rng(0).normal(size=(30_000, 40)), order=order)
    table = read.table(npy(values), NPY)
    for _ in range(2):
        assert len(blocks := list(table.blocks())) > 1
        assert np.array_equal(np.vstack(blocks), values)
    values[29_000, 3] = np.inf
    assert "Row 29001, column 4" in refusal(read.table, npy(values), NPY)
    assert "Row 29001, column 4" in refusal(lambda: list(read.batch(npy(values), 40, NPY).blocks))


def test_npy_gaps_and_huge_values(read):
    assert read.score(npy([[np.nan, 1e300]]), 2, NPY) == [[None, 1e300]]
    assert read.score(npy(np.float32([[-999.9]])), 1, NPY, missing_values=("-999.9",)) == [[None]]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (npy(np.ones((2, 2), bool)), "422 not_a_number"),
        (npy(np.ones((2, 2), complex)), "422 not_a_number"),
        (npy(np.ones((2, 2), object), allow_pickle=True), "422 not_a_number"),
        (npy(np.ones(2, "f8,f8")), "422 not_a_number"),
        (npy(np.ones(2)), "422 bad_shape"),
        (npy(np.ones((0, 2))), "422 no_rows"),
        (npy(np.ones((2, 2)))[:-1], "400 malformed_body"),
        (npy(np.ones((2, 2))).replace(b"(2, 2), }        ", b"(999999999, 2), }"), "promises"),
        (npy(np.ones((2, 2))).replace(b"(2, 2), }  ", b"(-2, -2), }"), "422 bad_shape"),
        (b"a,b\n1,2\n", "400 malformed_body"),
    ],
    ids=range(10),
)
def test_bad_npy_is_refused(read, refusal, content, expected):
    assert expected in refusal(read.fit, content, NPY)


@TABLES
def test_arrow_types(read, refusal, write, media_type):
    columns = {
        "at": [datetime(2024, 1, 31, 10), None],
        "day": [date(2024, 1, 31)] * 2,
        "elapsed": [timedelta(seconds=1)] * 2,
        "tags": [[1.0], [2.0, 3.0]],
        "nested": [{"k": "v"}, None],
        "raw": [b"\xff", b"1"],
        "kind": pa.array(["x", "y"]).dictionary_encode(),
        "single": pa.array([0.5, None], pa.float32()),
        "big": [2**62 + 1, 1],
        "money": [Decimal("0.10"), Decimal("2.30")],
        "written": pa.array([" 1.5", "Bad"]).dictionary_encode(),
    }
    content = write(columns)
    names = ("single", "big", "money", "written")
    assert read.fit(content, media_type) == (names, [[0.5, 2**62, 0.1, 1.5], [None, 1, 2.3, None]])
    assert list(read.ignored(content, media_type).values()) == ["time"] * 2 + ["text"] * 5
    assert read.table(content, media_type).epsilon == np.finfo(np.float32).eps
    assert read.table(content, media_type, exclude=("single",)).epsilon == np.finfo(float).eps
    assert read.labels(content, ["big"], media_type)["at"] == ["2024-01-31 10:00:00.000000", None]
    for name in ("at", "tags", "nested", "raw"):
        assert f"not_a_number: Row 1, column '{name}'" in refusal(
            read.score, content, [name], media_type
        )


@TABLES
@pytest.mark.parametrize("other", ["f4", "f8", "i1"])
def test_a_long_table_gives_the_same_rows_in_every_pass(
    read, monkeypatch, write, media_type, other
):
    monkeypatch.setattr("pcaserve.formats.training.table._MEMORY_BYTES", 0)
    a, b = np.random.default_rng(0).normal(size=(2, 300_000)) * 9
    columns = {"a": a.astype("f4"), "spare": a.astype("f4"), "b": b.astype(other)}
    table = read.table(write(columns), media_type, exclude=("spare",))
    for _ in range(2):
        blocks = list(table.blocks())
        assert [block.dtype for block in blocks] == [np.float64] * 2
        assert np.array_equal(np.vstack(blocks).T, [columns["a"], columns["b"]])


def test_files_from_pandas_and_polars(read, refusal):
    columns = {"a": [1.5, 2.5], "name": ["x", "y"]}
    shuffled = pd.DataFrame(columns, index=[7, 3]).to_parquet()
    assert read.ignored(shuffled, PARQUET) == {"name": "text", "__index_level_0__": "unnamed"}
    assert read.labels(shuffled, "a", PARQUET) == {"index": [7, 3]}
    frame = pl.DataFrame(columns).with_columns(kind=pl.col("name").cast(pl.Categorical))
    stream = frame.write_ipc_stream(None, compression="zstd").getvalue()
    assert read.fit(stream, ARROW) == (("a",), [[1.5], [2.5]])
    assert "Send an Arrow stream" in refusal(read.fit, frame.write_ipc(None).getvalue(), ARROW)


@TABLES
def test_a_small_body_cannot_unpack_past_the_limit(read, refusal, write, media_type):
    read.limit(max_unpacked_bytes=10 << 20)
    zeros = write({"a": np.zeros(2_000_000)}, compression="zstd")
    repeated = pa.DictionaryArray.from_arrays(np.zeros(50_000, np.int32), ["x" * 1_000_000])
    texts = write({"a": np.ones(50_000), "note": repeated}, compression="zstd")
    for content in (zeros, texts):
        assert len(content) < 100_000
        assert "413 unpacked_too_large" in refusal(read.table, content, media_type)


def test_a_workbook_is_read_like_a_csv(read):
    rows = [["Report"], [], [None, "time", "a", 400], [None, None, "bar", "°C"]]
    rows += [[None, datetime(2024, 1, 31, 9), 1.5, "#N/A"], [], [None, date(2024, 2, 1), " 2", 3]]
    content = xlsx([["Cover page"]], [], rows)
    assert read.fit(content, XLSX) == (("a", "400"), [[1.5, None], [2, 3]])
    assert read.table(content, XLSX).reading.status_words == {"#N/A": 1}
    assert read.labels(content, "a", XLSX)["time"][0] == "2024-01-31 09:00:00"


def test_a_workbook_has_limits(read, refusal):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1048576"] = 1
    workbook.save(file := BytesIO())
    assert "413 document_too_large" in refusal(read.fit, file.getvalue(), XLSX)
    read.limit(max_document_bytes=50_000)
    assert "413 document_too_large" in refusal(read.fit, xlsx([[1, 2]] * 2000), XLSX)


@pytest.mark.parametrize("days", [1e18, -1e15])
def test_an_impossible_date_is_refused(read, refusal, days):
    workbook = openpyxl.Workbook()
    workbook.active.append([days, 1])
    workbook.active["A1"].number_format = "[h]:mm:ss"
    workbook.save(file := BytesIO())
    assert "400 malformed_body" in refusal(read.fit, file.getvalue(), XLSX)
