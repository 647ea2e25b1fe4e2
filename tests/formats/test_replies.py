import csv
import json
from io import BytesIO, StringIO

import numpy as np
import pyarrow as pa
import pytest

from pcaserve.formats.media import ARROW, CSV, JSON, NPY
from pcaserve.formats.replies import Part, negotiate, results, write_reply
from pcaserve.pca.results import Causes

ENVELOPE = {"model": "pump", "version": 3}


@pytest.fixture(params=["bytes", "file"])
def reply(request, tmp_path, monkeypatch):
    monkeypatch.setattr(results, "_MEMORY_BYTES", 0)

    def write(media_type, parts, columns=("a", "b")):
        if request.param == "bytes":
            return write_reply(media_type, iter(parts), lambda: ENVELOPE, columns)
        return write_reply(
            media_type, iter(parts), lambda: ENVELOPE, columns, tmp_path
        ).read_bytes()

    return write


def scored(labels=(["t1"], ["t2"])):
    """Two blocks, of which only the second has gaps."""
    first = {"anomaly": np.array([False]), "t2": np.array([0.1]), "scores": np.array([[1.0, 2.0]])}
    second = {"anomaly": np.array([True]), "t2": np.array([1e-7]), "missing": np.array([1])}
    second["scores"] = np.array([[3.0, 0.0, 4.0]])[:, ::2]
    return [Part(first, {"time": labels[0]}), Part(second, {"time": labels[1]})]


COLUMNS = {"anomaly": [False, True], "t2": [0.1, 1e-7], "missing": [0, 1]}


def test_json(reply):
    rest = {"scores": [[1, 2], [3, 4]], "labels": {"time": ["t1", "t2"]}}
    assert json.loads(reply(JSON, scored())) == ENVELOPE | COLUMNS | rest
    assert json.loads(reply(JSON, scored()[1:]))["scores"] == [[3, 4]]


def test_csv(reply):
    lines = ["time,anomaly,t2,missing,pc1,pc2", "t1,false,0.1,0,1.0,2.0", "t2,true,1e-7,1,3.0,4.0"]
    assert reply(CSV, scored()).decode().splitlines() == lines


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (([1], [None]), [1, None]),
        (([1], [2.5]), [1, 2.5]),
        (([1], ["x"]), ["1", "x"]),
        (([1], [2**63]), ["1", str(2**63)]),
    ],
)
def test_arrow(reply, labels, expected):
    table = pa.ipc.open_stream(reply(ARROW, scored(labels))).read_all()
    assert table.to_pydict() == {"time": expected, **COLUMNS, "pc1": [1, 3], "pc2": [2, 4]}
    assert table.schema.metadata == {b"model": b"pump", b"version": b"3"}


def test_npy(reply):
    records = np.load(BytesIO(reply(NPY, scored())))
    found = {name: records[name].tolist() for name in records.dtype.names}
    assert found == COLUMNS | {"scores": [[1, 2], [3, 4]]}
    matrix = np.load(BytesIO(reply(NPY, [Part({"rows": np.eye(2)}, {})] * 2)))
    assert matrix.tolist() == [[1, 0], [0, 1]] * 2


def test_causes(reply, refusal):
    numbers = np.array([[1.0, 0.0]]), np.array([[np.nan, 0.0]]), np.array([[2.0, 0.0]])
    parts = [Part({"t2": np.ones(1), "causes": Causes(np.array([[1, -1]]), *numbers)}, {})]
    cause = {"column": "b", "share": 1, "observed": None, "expected": 2}
    assert json.loads(reply(JSON, parts))["causes"] == [[cause]]
    assert json.loads(reply(JSON, parts * 2, None))["causes"] == [[cause | {"column": 1}]] * 2
    assert reply(CSV, parts).splitlines()[1] == b"1.0,b,1.0,,2.0,,,,"
    row = pa.ipc.open_stream(reply(ARROW, parts)).read_all().to_pylist()[0]
    assert {key: row[f"cause1.{key}"] for key in cause} == cause
    assert "406" in refusal(reply, NPY, parts)


def test_text_in_a_csv_reply_cannot_run_as_a_formula(reply, read):
    labels = ["=1+1", " @x", "-2+3", "+x", "\tx", 'a,"b"\n=c', "x;=1", "-5"]
    text = reply(CSV, [Part({"rows": np.ones((8, 2))}, {"id": labels})], ["=a", "b"]).decode()
    header, *rows = csv.reader(StringIO(text))
    assert header == ["id", "'=a", "b"]
    assert [row[0] for row in rows] == ["'" + label for label in labels[:5]] + labels[5:]
    assert '"x;=1"' in text
    assert read.score(text, ["=a", "b"]) == [[1, 1]] * 8


@pytest.mark.parametrize(
    ("accept", "expected"),
    [
        ("", JSON),
        ("*/*", JSON),
        ("text/html,application/xml;q=0.9,*/*;q=0.8", JSON),
        ("Text/CSV; charset=utf-8, */*", CSV),
        ("text/*", CSV),
        ("text/csv;q=0.5, application/x-npy", NPY),
        ("application/json;q=0, */*", CSV),
    ],
)
def test_negotiation(accept, expected):
    assert negotiate(accept) == expected


@pytest.mark.parametrize("accept", ["text/html", "text/csv;q=0", "text/csv;q=x"])
def test_no_acceptable_type(refusal, accept):
    assert "406 not_acceptable" in refusal(negotiate, accept)
