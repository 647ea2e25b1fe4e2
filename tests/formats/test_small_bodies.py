"""A small body cannot declare a huge table, in any format."""

import gzip
import json
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from scipy import sparse

from pcaserve.formats.media import ARROW, CSV, JSON, NDJSON, NPY, NPZ, PARQUET, XLSX
from tests.formats.bodies import FORM, arrow, form, npy, parquet, xlsx


def npz(matrix):
    sparse.save_npz(file := BytesIO(), matrix)
    return file.getvalue()


def sheet_with_a_far_cell():
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["A1000000"] = 1
    workbook.save(file := BytesIO())
    return file.getvalue()


def sheet_that_repeats_a_long_text():
    cell = b'<row><c><v>1</v></c><c t="s"><v>0</v></c></row>'
    with ZipFile(BytesIO(xlsx([]))) as empty, ZipFile(file := BytesIO(), "w", ZIP_DEFLATED) as full:
        members = {name: empty.read(name) for name in empty.namelist()}
        members["xl/sharedStrings.xml"] = b"<sst><si><t>%b</t></si></sst>" % (b"x" * 30_000)
        members["xl/worksheets/sheet1.xml"] = (
            b"<worksheet><sheetData>%b</sheetData></worksheet>" % (cell * 20_000)
        )
        for name, content in members.items():
            full.writestr(name, content)
    return file.getvalue()


def file_in_a_form(content):
    return form(('"file"; filename="a.csv.gz"', gzip.compress(content)))


ODD_RECORDS = [dict.fromkeys(map(str, range(2000)), 1), *[{"0": 1}] * 2000]
BODIES = {
    "npz, empty rows": lambda: (npz(sparse.coo_array((5_000_000, 1))), NPZ),
    "npz, wide empty rows": lambda: (npz(sparse.coo_array((1000, 50_000))), NPZ),
    "Parquet, zeros": lambda: (parquet({"a": np.zeros(2_000_000)}), PARQUET),
    "Parquet, one long list": lambda: (
        parquet({"a": pa.ListArray.from_arrays([0, 10_000_000], pa.nulls(10_000_000))}),
        PARQUET,
    ),
    "Arrow, nulls": lambda: (arrow({"a": pa.nulls(5_000_000)}), ARROW),
    "xlsx, a far cell": lambda: (sheet_with_a_far_cell(), XLSX),
    "xlsx, a shared text": lambda: (sheet_that_repeats_a_long_text(), XLSX),
    "records": lambda: (json.dumps({"rows": ODD_RECORDS}), JSON),
    "lines of records": lambda: ("\n".join(map(json.dumps, ODD_RECORDS)), NDJSON),
    "gzipped npy": lambda: (gzip.compress(npy(np.zeros((1_000_000, 1), "u1"))), NPY),
    "gzipped CSV in a form": lambda: (file_in_a_form(b"1,2\n" * 500_000), FORM),
}


@pytest.mark.parametrize("name", BODIES)
def test_a_small_body_that_declares_a_huge_table_is_refused(read, refusal, name):
    read.limit(max_unpacked_bytes=16 << 30, max_document_bytes=1 << 30)
    content, media_type = BODIES[name]()
    message = refusal(read.table, content, media_type)
    assert message.startswith("413 unpacked_too_large")
    assert "bytes allow" in message


def test_the_size_that_counts_is_the_one_that_was_sent(read, refusal):
    twice = gzip.compress(file_in_a_form(b"1,2\n" * 110_000))
    message = refusal(read.score, twice, 2, FORM, gzipped=True)
    assert f"{100_000 + 10 * len(twice):,} rows that its {len(twice)} bytes allow" in message


def test_tables_that_merely_pack_well_are_read(read):
    switch = np.random.default_rng(0).integers(2, size=500_000)
    assert read.table(parquet({"on": switch}), PARQUET).shape == (500_000, 1)
    assert read.table(gzip.compress(b"1,2\n" * 100_000), CSV, gzipped=True).shape == (100_000, 2)
    words = sparse.random_array((2000, 10_000), density=0.001, rng=0)
    assert read.table(npz(words), NPZ).shape == words.shape
