"""The rules for columns, which hold in every format."""

import pytest

from pcaserve.formats.columns import Layout
from pcaserve.formats.media import JSON
from tests.formats.bodies import NAMED_FORMATS

TIMES = ["2024-01-31 10:00:00", "2024-01-31 10:01:00", "2024-01-31 10:02:00"]
A, B = [1.5, 0.25, 3.0], [7, 5, None]
ROWS = [[1.5, 7], [0.25, 5], [3, None]]


@pytest.fixture(params=NAMED_FORMATS)
def body(request):
    return NAMED_FORMATS[request.param]


def test_only_measurements_are_features_and_the_rest_is_reported(read, body):
    others = {"when": TIMES, "Row ID": [1, 2, 5], "pump": ["P1", "P2", "x"], "spare": [None] * 3}
    sent = body({**others, "a": A, "b": B, "on": [True, False, True]})
    assert read.fit(*sent) == (("a", "b"), ROWS)
    reasons = {"when": "time", "Row ID": "index", "pump": "text", "spare": "empty", "on": "text"}
    assert read.ignored(*sent) == reasons


def test_an_index_needs_both_its_name_and_its_rise(read, body):
    assert read.fit(*body({"wear": [1, 2, 3], "id": [1, 3, 2]}))[0] == ("wear", "id")


def test_options_choose_columns(read, body, refusal):
    sent = body({"time": [1, 2, 3], "a": A, "b": B, "when": TIMES})
    assert read.fit(*sent, columns=("B", "time")) == (("b", "time"), [[7, 1], [5, 2], [None, 3]])
    assert read.ignored(*sent, exclude=("a",)) == {"time": "index", "a": "excluded", "when": "time"}
    assert "Did you mean 'time'" in refusal(read.fit, *sent, exclude=("tme",))
    assert "Row 1, column 'when'" in refusal(read.fit, *sent, columns=("a", "when"))


def test_names_match_in_any_order_case_or_padding(read, body):
    content, media_type = body({" B ": B, "other": ["x", "y", "z"], "A": A, "time": TIMES})
    assert read.score(content, ["a", "b"], media_type) == ROWS
    assert read.labels(content, ["a", "b"], media_type) == {"time": TIMES}
    assert read.fit(content, media_type, Layout(2, ("a", "b"))) == (("a", "b"), ROWS)


def test_an_absent_or_doubled_column_is_refused(read, body, refusal):
    content, media_type = body({"a": A, "b": A, "B": A})
    assert "missing_column: The model needs 'c'" in refusal(read.score, content, "ac", media_type)
    assert "duplicate_column: Columns 2 and 3" in refusal(read.score, content, "ab", media_type)
    assert "duplicate_column" in refusal(read.fit, content, media_type)
    assert read.score(content, "a", media_type) == [[value] for value in A]


def test_missing_values_are_gaps(read, body):
    content, media_type = body({"a": A, "b": [7, 5, -9999]})
    assert read.fit(content, media_type, missing_values=("-9999.0",))[1] == ROWS
    assert read.score(content, "ab", media_type, missing_values=("-9999",)) == ROWS


def test_numbers_in_disguise_are_never_dropped_as_text(read, body, refusal):
    sent = body({"a": A, "load": ["5%", "7%", "9%"]})
    assert "not_a_number: Row 1, column 'load': '5%'" in refusal(read.fit, *sent)
    assert read.fit(*sent, exclude=("load",))[0] == ("a",)


def test_labels_come_back_as_sent(read):
    text = ",lot_id,epoch,t,a\n0,007,1706695200123456789,0.5,1.5\n1,12,1706695200123456790,1,2.5"
    assert read.labels(text, "a") == {
        "index": [0, 1],
        "lot_id": ["007", "12"],
        "epoch": ["1706695200123456789", "1706695200123456790"],
        "t": [0.5, 1.0],
    }
    assert read.labels("t,a\n1,2", "ta") == {}


def test_unnamed_columns_match_by_position(read, refusal):
    assert read.score("1,2\n3,4", "ab") == [[1, 2], [3, 4]]
    assert read.score("time,y,x,note\n1,2,3,ok", 2) == [[2, 3]]
    assert read.labels(f"{TIMES[0]},1,2", 2) == {"time": TIMES[:1]}
    assert "wrong_width: The rows have 3" in refusal(read.score, "1,2,3", "ab")
    assert "wrong_width" in refusal(read.score, "1,Bad,3", 2)
    assert "wrong_width" in refusal(read.score, f"time,x\n{TIMES[0]},1", 2)
    assert "unnamed_model" in refusal(read.score, '{"rows": [{"a": 1}]}', 1, JSON)


def test_numbered_columns_out_of_order_are_not_taken_by_position(read, refusal):
    assert read.score('{"columns": [0, 2, 10], "rows": [[1, 2, 3]]}', 3, JSON) == [[1, 2, 3]]
    shuffled = '{"columns": [2, 1, 0], "rows": [[3, 2, 1]]}'
    assert "unnamed_model" in refusal(read.score, shuffled, 3, JSON)


def test_unnamed_data_keeps_its_columns(read, refusal):
    assert read.fit("1,5\n2,3\n3,4") == (None, [[1, 5], [2, 3], [3, 4]])
    assert "empty_column: There is no number in column 2" in refusal(read.fit, "1,,5\n2,,3")
    assert "has none" in refusal(read.fit, "1,5\n2,3", exclude=("1",))


def test_inverse_takes_leading_scores(read, refusal):
    names = ["pc1", "pc2", "pc3"]
    assert read.score("pc2,pc1\n1,2", names, allow_fewer=True) == [[2, 1]]
    assert read.score('{"rows": [[4]]}', names, JSON, allow_fewer=True) == [[4]]
    assert "needs 'pc2'" in refusal(read.score, "pc1,pc3\n1,2", names, allow_fewer=True)
    assert "at most 3" in refusal(read.score, "1,2,3,5", names, allow_fewer=True)
