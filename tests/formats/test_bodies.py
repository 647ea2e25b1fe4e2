"""Content types, gzip, forms, and damage of any kind."""

import gzip
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest

from pcaserve.errors import ServiceError
from pcaserve.formats.media import CSV, JSON, NPY, PARQUET, unpacks_large
from tests.formats.bodies import FORM, NAMED_FORMATS, form, npy

TEXT, ROWS = b"a,b\n1,2\n3,4\n", [[1, 2], [3, 4]]


@pytest.mark.parametrize("media_type", ["", "application/x-www-form-urlencoded", "image/png"])
def test_an_unknown_type_is_told_which_header_to_add(read, refusal, media_type):
    message = refusal(read.fit, TEXT, media_type)
    assert message.startswith("415")
    assert "Content-Type: text/csv" in message


def test_gzip(read, refusal):
    packed = gzip.compress(TEXT)
    assert read.score(packed, "ab", gzipped=True) == read.fit(packed)[1] == ROWS
    assert "400 malformed_body" in refusal(read.fit, packed[:-6], gzipped=True)
    assert "400 malformed_body" in refusal(read.score, TEXT, "ab", gzipped=True)
    read.limit(max_unpacked_bytes=1 << 20)
    bomb = gzip.compress(b"1,2\n" * 1_000_000)
    assert "413 unpacked_too_large" in refusal(read.score, bomb, 2, gzipped=True)


@pytest.mark.parametrize(
    ("head", "content"),
    [
        ('"file"; filename="A.CSV"\r\nContent-Type: application/octet-stream', TEXT),
        ('"file"; filename="a.csv"\r\nContent-Type: application/vnd.ms-excel', TEXT),
        ('"file"; filename="a.npy"\r\ncontent-type: text/csv', TEXT),
        ('"file"; filename="d00.dat.gz"', gzip.compress(b"  1  2\n  3  4\n")),
        ('"file"; filename="a.npy"', npy(ROWS)),
    ],
    ids=range(5),
)
def test_a_form_gives_its_file_and_state(read, head, content):
    body = form(('"state"', b"s1"), (head, content))
    assert read.score(body, "ab", FORM) == read.fit(body, FORM)[1] == ROWS
    assert read.batch(body, "ab", FORM).state == "s1"


def test_bad_forms_are_refused(read, refusal):
    file = ('"file"; filename="a.csv"', TEXT)
    assert "query string" in refusal(read.fit, form(file, ('"whiten"', b"true")), FORM)
    assert "a second part" in refusal(read.fit, form(file, file), FORM)
    assert "no part 'file'" in refusal(read.fit, form(('"state"', b"s")), FORM)
    assert "415" in refusal(read.fit, form(('"file"; filename="a.pkl"', TEXT)), FORM)
    assert "400" in refusal(read.fit, form(file)[:-12], FORM)
    assert "400" in refusal(read.fit, form(file), "multipart/form-data")


def test_packed_formats_are_known_to_hold_much_work():
    assert [unpacks_large(kind) for kind in (PARQUET, FORM, JSON, CSV)] == [True] * 2 + [False] * 2


@pytest.mark.parametrize("name", [*NAMED_FORMATS, "npy"])
def test_damage_is_refused_or_read_but_never_a_crash(read, name):
    columns = {"time": ["2024-01-31", "2024-02-01"] * 2, "a": [1.5, None, 2, 3], "b": [3, 4, 1, 0]}
    whole, media_type = (npy(ROWS), NPY) if name == "npy" else NAMED_FORMATS[name](columns)
    whole = whole.encode() if isinstance(whole, str) else whole
    random = np.random.default_rng(0)
    for _ in range(60):
        content = bytearray(whole[: random.integers(len(whole) // 2, 4 * len(whole))])
        for at in random.integers(len(content), size=random.integers(1, 4)):
            content[at] = random.choice([random.integers(256), *b'\0\n\r",;. 1[]{'])
        with suppress(ServiceError):
            assert read.fit(bytes(content), media_type)[1]
        with suppress(ServiceError):
            assert len(read.score(bytes(content), "ab", media_type)[0]) == 2


def test_scoring_json_and_plain_csv_loads_no_table_library():
    script = """
import sys
from pcaserve.formats import batch, body, columns, replies
for sent in body.Body(b'{"rows": [{"a": 1}]}', "application/json"), body.Body(b"a\\n1", "text/csv"):
    list(batch.read_batch(sent, columns.Layout(1, ("a",)), body.Limits(9, 999, 999)).blocks)
assert "pyarrow" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
