"""Arrow streams and Parquet."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pcaserve.formats.media import ARROW, PARQUET
from tests.formats.bodies import arrow, parquet

TABLES = pytest.mark.parametrize(("write", "media_type"), [(parquet, PARQUET), (arrow, ARROW)])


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
    monkeypatch.setattr("pcaserve.formats.readers.arrow.parquet._LARGEST_COPY_BYTES", 0)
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
