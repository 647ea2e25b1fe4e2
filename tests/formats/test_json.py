import json

import numpy as np
import pytest

from pcaserve.formats.media import JSON, NDJSON
from pcaserve.formats.readers.json import plain


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"rows": [[1, true], [3, 4]]}', "422 not_a_number: Row 1, column 2: 'true'"),
        ('{"rows": [[1, 2], ["1.5", 4]]}', "422 not_a_number: Row 2, column 1: '1.5'"),
        ('{"rows": [[1, "Bad"]]}', "422 not_a_number"),
        ('{"rows": [{"a": 1, "b": 2}, {"a": 1, "b": "Bad"}]}', "Row 2, column 'b'"),
        ('{"rows": [[1, [2]]]}', "422 not_a_number"),
        ('{"rows": [[[1], [2]]], "columns": ["a", "b"]}', "422 no"),
        ('{"rows": [[[], [1, 2]]]}', "422 not_a_number"),
        ('{"rows": [[1, 2], [3], [4, 5, 6]]}', "422 ragged_rows: Row 2 has 1"),
        ('{"rows": [[1, 2], []]}', "422 ragged_rows"),
        ('{"rows": [[1, 2], 3]}', "422 bad_shape: Row 2"),
        ('{"rows": [[1, 2], {"a": 1}]}', "422 bad_shape: Row 2"),
        ('{"rows": [1, 2]}', "422 bad_shape: Row 1"),
        ('{"rows": [[]]}', "422 bad_shape"),
        ('{"rows": []}', "422 no_rows"),
        ('{"rows": null}', "422 bad_shape"),
        ("[[1, 2]]", "422 bad_shape"),
        ('{"rows": [{"a": 1, "b": 2}, {"a": 3}]}', "422 missing_column: Row 2, column 'b'"),
        ('{"rows": [{"a": 1, "b": 2}], "columns": ["a", "b"]}', "422 bad_shape"),
        ('{"rows": [[1, 2]], "columns": ["a"]}', "422 ragged_rows"),
        ('{"rows": [[1, 2]], "columns": "ab"}', "422 bad_shape"),
        ('{"rows": [[1, 2]], "state": 5}', "422 invalid_state"),
        ('{"row": [[1, 2]]}', "Did you mean 'rows'?"),
        ('{"rows": [[1, 2]], "n_components": 1}', "goes in the query string"),
        ('{"rows": [[1, 1e999]]}', "422 not_finite"),
        ('{"rows": [[1, NaN]]}', "422 not_finite"),
        ('{"rows": [[1, -Infinity]]}', "422 not_finite"),
        ('{"rows": [[1, 1' + "0" * 400 + "]]}", "422 not_finite"),
        ('{"rows": ' + "[" * 5000 + "]" * 5000 + "}", "nested too deeply"),
        ('{"rows": ' + "[" * 500_000, "nested too deeply"),
        ('{"rows": [[1, 2]]', "400 malformed_body"),
        ('{"rows": [[1, 2]]}'.encode("utf-16"), "400 bad_encoding"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_bad_documents_are_refused(read, refusal, text, expected):
    assert expected in refusal(read.fit, text, JSON)
    assert expected in refusal(read.score, text, "ab", JSON)


def test_gaps_huge_integers_and_a_byte_order_mark(read):
    text = '\ufeff{"rows": [[null, 100000000000000000000000], [-1, 2.5]], "columns": null}'
    assert read.score(text, 2, JSON) == [[None, 1e23], [-1, 2.5]]


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("keys", [("rows", "columns", "state"), ("state", "columns", "rows")])
def test_a_long_matrix_with_gaps_is_read_in_pieces(read, refusal, monkeypatch, keys, indent):
    monkeypatch.setattr(plain, "_PIECE_BYTES", 500)
    values = np.random.default_rng(0).normal(size=(300, 2))
    rows = np.where(values > 1.5, None, values).tolist()
    parts = {"rows": rows, "columns": ["null", "b"], "state": "s1"}

    def text():
        return json.dumps({key: parts[key] for key in keys}, indent=indent)

    assert plain.plain_matrix(text().encode())[1:] == (("null", "b"), "s1")
    assert read.fit(text(), JSON) == (("null", "b"), rows)
    rows[200] = [None, plain._GAP]
    assert read.fit(text(), JSON)[1] == rows
    for row in [1], [1, [2]], [None, True], [None, "1"]:
        rows[200] = row
        assert "Row 201" in refusal(read.fit, text(), JSON)


def test_names_may_hold_brackets(read):
    text = json.dumps({"columns": ["p [bar]", "t {K}"], "rows": [[1, 2]]})
    assert read.score(text, ["t {k}", "p [bar]"], JSON) == [[2, 1]]


def test_records_may_differ_in_order_case_and_extra_keys(read):
    records = [{"a": 1, "b": 2, "id": "x"}, {"B": 4, "a": 3}, {"b": 6, "a": 5, "note": {"k": 1}}]
    text = json.dumps({"rows": records})
    assert read.score(text, "ab", JSON) == read.fit(text, JSON)[1] == [[1, 2], [3, 4], [5, 6]]
    assert read.labels(text, "ab", JSON) == {"id": ["x", None, None]}


def test_a_key_that_only_later_records_have_is_not_dropped(read, refusal):
    text = '{"a": 1}\n{"a": 2, "b": 3}'
    assert "missing_column" in refusal(read.fit, text, NDJSON)
    assert read.score(text, "a", NDJSON) == [[1], [2]]


@pytest.mark.parametrize("rows", ["[[1, 2]]", "[[1, null]]", '[{"a": 1, "b": 2}]'])
def test_state_is_passed_on(read, rows):
    assert read.batch(f'{{"rows": {rows}, "state": "s1"}}', "ab", JSON).state == "s1"
    assert read.batch(f'{{"rows": {rows}, "state": null}}', "ab", JSON).state is None


def test_ndjson_takes_arrays_and_names_the_bad_line(read, refusal):
    assert read.score("[1, 2]\r\n\r\n[3, null]\r\n", 2, NDJSON) == [[1, 2], [3, None]]
    assert "line 3" in refusal(read.score, "[1, 2]\n\n[3, \n", 2, NDJSON)


def test_limits(read, refusal):
    read.limit(max_columns=100, max_document_bytes=200_000)
    for width, code in [
        (101, "too_many_columns"),
        (50_000, "too_many_columns"),
        (10**5, "document"),
    ]:
        assert f"413 {code}" in refusal(read.fit, json.dumps({"rows": [[1] * width]}), JSON)
