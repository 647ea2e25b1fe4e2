from datetime import date, datetime
from io import BytesIO

import openpyxl
import pytest

from pcaserve.formats.media import XLSX
from tests.formats.bodies import xlsx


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


def test_text_cells_with_decimal_commas_are_named_as_the_fault(read, refusal):
    content = xlsx([["a", "b"], ["1,5", "2,5"], ["3,5", "4,5"]])
    assert "not_a_number: Row 1, column 'a': '1,5'" in refusal(read.fit, content, XLSX)
