import numpy as np
import pytest

from pcaserve.formats.readers import lines
from pcaserve.formats.training import table

CLEAN = "a,b,c\n1.5,-2,30\n0.25,4e3,6\n7,8.125,9\n"
ROWS = [[1.5, -2, 30], [0.25, 4000, 6], [7, 8.125, 9]]


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def under_header(line):
    return lambda text: text.replace("c\n", f"c\n{line}\n", 1)


SAVED_AS = {
    "clean": str,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "spaces": each_line(lambda line: "  " + line.replace(",", "   ")),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": lambda text: text.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": each_line(lambda ln: f'"{ln}"'.replace(",", '","').replace(".", ",")),
    "byte-order mark": lambda text: "\ufeff" + text,
    "CR LF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "padding": lambda text: text.replace(",", " , "),
    "padded quotes": each_line(lambda line: f'"{line}"'.replace(",", '", "')),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n  \n"),
    "bare separators": lambda text: text.replace("\n", "\n,,\n"),
    "trailing separators": each_line(lambda line: line + ","),
    "trailing separators in rows": lambda text: text.replace("\n", ",\n").replace("c,", "c"),
    "trailing separators in some": lambda text: text.replace("6\n", "6,,\n"),
    "title": lambda text: "Pump 3, week 12\n" + text,
    "padded notes": lambda text: "Report,,\nExported,2024-01-31,\nRows,3,\n,,\n" + text,
    "many notes": lambda text: "# setting: 5\n" * 2 + text,
    "notes as wide as the table": lambda text: "Range,0,100\nFrom,2024-01-31,on\n" + text,
    "numpy's header": lambda text: "# " + text.replace(",", " "),
    "separator hint": lambda text: "sep=;\n" + text.replace(",", ";"),
    "group names": lambda text: "Inlet,,Outlet\n" + text,
    "units": under_header("°C,m3/h,bar"),
    "units with a ratio": under_header("[kg],1,rpm"),
    "a rule of dashes": under_header("--,--,--"),
}


@pytest.mark.parametrize("repeats", [1, 400])
@pytest.mark.parametrize("way", SAVED_AS)
def test_a_table_as_people_save_it_reads_like_a_clean_one(read, way, repeats):
    text = SAVED_AS[way](CLEAN + CLEAN.partition("\n")[2] * (repeats - 1))
    assert read.fit(text) == (("a", "b", "c"), ROWS * repeats)
    assert read.ignored(text) == {}
    assert read.score(text, "abc") == read.score(text, 3) == ROWS * repeats


@pytest.mark.parametrize(
    ("text", "names", "n_rows"),
    [
        ("1,2,3\n4,5,6", None, 2),
        ("0,1,2\n3,4,5\n6,7,8", None, 3),
        ("0,1,2,3,4\n5,6,7,8,9", None, 2),
        ("1,2,3,4,5\n2,4,1,3,9", None, 2),
        ("Bad,2,3\n4,5,6", None, 2),
        ("Inp OutRange,2\n4,5\n6,7", None, 3),
        ("NA,NA\n4,5\n6,7", None, 3),
        ("5.1,3.5,setosa\n4.9,3.0,virginica", None, 2),
        ("no,3.5,1\nyes,3.0,2", None, 2),
        ("2024-01-31,Bad,Bad\n2024-02-01,1,2", None, 2),
        ("Title\n\n1,2,3\n4,5,6", None, 2),
        ("0,1,2\n0.5,1.5,0.1\n2.5,0.5,0.2", ("0", "1", "2"), 2),
        (",0,1\n0,5,7\n1,4,9", ("0", "1"), 2),
        ("400,410,420\n0.5,0.7,0.1\n0.2,0.5,0.2", ("400", "410", "420"), 2),
        ("sample,401.3,417\ns1,0.5,0.7\ns2,0.2,0.5", ("401.3", "417"), 2),
        ("id,400\n1,0.5\n2,0.2", ("400",), 2),
        ("400 nm,410 nm\n0.5,0.7", ("400 nm", "410 nm"), 1),
        ("x,y,2020\n1,2,3\n4,5,6", ("x", "y", "2020"), 2),
        ("a,b\nBad,Bad\n1,2", ("a", "b"), 2),
        ("a,b\nComm Fail,Comm Fail\nComm Fail,1\n1,2", ("a", "b"), 3),
        ("Author,Kim\n\na,b\n1,2\n3,4", ("a", "b"), 2),
        ('"flow, in","flow\nout"\n1,2', ("flow, in", "flow\nout"), 1),
        ("10FIC101,10TI2020\n1,2", ("10FIC101", "10TI2020"), 1),
        ("mass flow\n1.5\n2.5", ("mass flow",), 2),
    ],
)
def test_the_header_is_told_from_the_data(read, text, names, n_rows):
    found, rows = read.fit(text)
    assert (found, len(rows)) == (names, n_rows)
    assert read.score(text, names or len(rows[0])) == rows


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "422 no_rows"),
        ("a,b\n", "422 no_rows"),
        ("\n,,\n", "422 no_rows"),
        ("a,b\n1,2\n3\n4,5", "422 ragged_rows: Row 2 has 1"),
        ("a,b\n1,2\n3,4,5\n4,5", "422 ragged_rows: Row 2 has 3"),
        ("a,b\n1,5,2,5\n3,5,4,5", "422 ragged_rows: The header has 2 names"),
        ("a,b\n1,2\n3,4x\n5,6", "422 not_a_number: Row 2, column 'b': '4x'"),
        ("a,b\n1,2\n3,1_000\n5,6", "422 not_a_number: Row 2, column 'b'"),
        pytest.param("a,b\n1,2\n3," + "1" * 100_000 + "x", "422 not_a_number", id="long cell"),
        ("a,b\n1,2\n3,true\n5,6", "422 not_a_number: Row 2, column 'b'"),
        ('a,b\n1.5,"1,234.5"\n2,3', "thousands separators"),
        ("a;b\n1,5;1.234\n2;3", "422 not_a_number: Row 1, column 'b': '1.234'"),
        ('a,b\n1,"1,234"\n2,"5,678"', "422 ambiguous_table: '1,234' in column 2"),
        ("a;b\n1;1.234\n2;987", "decimal=point"),
        ("a\tb\n1\t1,234\n2\t5,678", "decimal=comma"),
        ("0,1\n0.5,1.5\n2.5,0.5", "header=present"),
        ("a,b\nfurlongs,stone\n1,2", "422 ambiguous_table: The table has two header rows"),
        ("a,b\n1,2\n3,inf", "422 not_finite: Row 2, column 'b'"),
        ("a,b\n1,2\n-1e999,4", "422 not_finite: Row 2, column 'a'"),
        ("day,a,b\nMon,1,2\nTue,3,4\nTotal,4,6", "422 totals_row: Row 3"),
        ("a,b\n" + "1.5,2\n" * 6 + "9,12", "422 totals_row: Row 7"),
        ('a,b,note\n1,2,"open\n3,4,x\n5,6,y', "400 malformed_body"),
        ("a,b °C\n1,2".encode("cp1252"), "400 bad_encoding"),
        pytest.param(b"a,b,c\n" + b"1,2,x\n" * 2000 + b"1,2,\xb0", "400 bad_encoding", id="late"),
        ("a,b\n1,2".encode("utf-16"), "400 bad_encoding"),
    ],
)
def test_what_cannot_be_read_for_sure_is_refused(read, refusal, text, expected):
    assert expected in refusal(read.fit, text)
    assert expected in refusal(read.score, text, "ab")


def test_the_content_type_settles_what_is_ambiguous(read):
    assert read.fit("a\tb\n1\t1,234", "text/csv; decimal=comma")[1] == [[1, 1.234]]
    assert read.fit("7,3\n1,2", "text/csv; header=present") == (("7", "3"), [[1, 2]])
    assert read.fit("0,1\n0.5,1.5", "TEXT/CSV; header=absent")[1] == [[0, 1], [0.5, 1.5]]


def test_a_comma_in_a_name_does_not_hide_the_separator(read):
    text = "time;flow, l/min\n2024-01-31 10:00;1,5\n2024-01-31 10:01;2,5"
    assert read.fit(text) == (("flow, l/min",), [[1.5], [2.5]])


def test_in_one_column_a_blank_line_is_a_gap_and_a_comma_is_decimal(read):
    assert read.score("a\n1\n\n2\n\n", "a") == [[1], [None], [2]]
    assert read.fit("a\n1,5\n2\n3,25") == (("a",), [[1.5], [2], [3.25]])


@pytest.mark.parametrize("repeats", [1, 400])
def test_status_words_are_counted_gaps(read, repeats):
    text = "a,b\n" + "1,Bad\n#DIV/0!,2\nNaN,E-17\n3, Bad\n" * repeats
    table = read.table(text, missing_values=("e-17",))
    assert table.reading.status_words == {"Bad": 2 * repeats, "#DIV/0!": repeats, "E-17": repeats}
    assert table.reading.missing_cells == 5 * repeats
    assert table.reading.preview[:4] == [[1, None], [None, 2], [None, None], [3, None]]
    assert read.score("a,b\nScan Timeout,Bad", "ab") == [[None, None]]


@pytest.fixture
def small_blocks(monkeypatch):
    """So that a few hundred rows cross many blocks, and go to the scratch folder."""
    monkeypatch.setattr(lines, "_BLOCK_BYTES", 4096)
    monkeypatch.setattr(table, "_MEMORY_BYTES", 10_000)


def test_the_last_row_can_change_what_a_column_is(read, refusal, small_blocks):
    text = "index;late;n;v\n" + "".join(f"{row};Bad;{row};{row % 7}\n" for row in range(3000))
    assert read.ignored(text) == {"index": "index", "late": "text", "n": "index"}
    names, rows = read.fit(text + "3000;5;0;2,5\n")
    assert (names, rows[0], rows[-1]) == (("late", "n", "v"), [None, 0, 0], [5, 0, 2.5])
    assert read.progress == sorted(read.progress)
    assert read.progress[0] < read.progress[-1] == 1
    assert "Row 3001, column 'v'" in refusal(read.fit, text + "3000;5;0;2x\n")
    assert "Row 3001 has 2" in refusal(read.score, text + "1;2\n", "v")
    assert "ambiguous_table" in refusal(read.fit, text + "3000;5;0;1.234\n")


@pytest.mark.parametrize("seed", range(12))
def test_every_parser_gives_the_exact_values(read, small_blocks, seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(600, 4)) * 10.0 ** random.integers(-30, 30, size=(600, 4))
    separator, decimal = [(",", "."), (";", ","), ("\t", "."), (" ", ".")][seed % 4]
    cells = [[repr(value).replace(".", decimal) for value in row] for row in values.tolist()]
    for row in random.integers(300, 600, size=seed // 4 * 3):
        cells[row][2], values[row, 2] = "Bad", np.nan
    times = [f"2024-01-31T10:{row // 60:02}:{row % 60:02}" for row in range(600)]
    rows = [["time", *"abcd"], *([time, *row] for time, row in zip(times, cells, strict=True))]
    text = ["\n", "\r\n", "\r"][seed % 3].join(map(separator.join, rows))
    expected = np.where(np.isnan(values), None, values).tolist()
    assert read.fit(text) == (tuple("abcd"), expected)
    assert read.score(text, "abcd") == expected
    assert read.labels(text, "abcd") == {"time": times}


def test_quoted_line_ends_survive_the_cut_into_blocks(read, small_blocks):
    text = "a,note,b\n" + '1,"one\n2,""x"",3\nthree",2\n' * 1000
    assert read.fit(text) == (("a", "b"), [[1, 2]] * 1000)
    assert read.fit("a,size,b\n" + '1,x 5" pipe,2\n' * 1001)[1] == [[1, 2]] * 1001


def test_wide_tables_are_read_up_to_the_limit(read, refusal):
    values = np.random.default_rng(0).normal(size=(3, 20_000)).round(3)
    text = "\n".join(",".join(map(str, row)) for row in values.tolist())
    assert read.fit(text) == (None, values.tolist())
    read.limit(max_columns=19_999)
    assert "413 too_many_columns" in refusal(read.fit, text)
    assert "413 too_many_columns" in refusal(read.fit, "1," * 3_000_000)


MINUTES = [f"2026-01-01 00:{minute:02},{minute % 7}.5,{minute % 5}" for minute in range(30)]


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_the_headers_of_joined_files_are_skipped(read, mark, end):
    header = mark + "time,flow,level"
    joined = end.join([header, *MINUTES[:10], header, *MINUTES[10:], header])
    assert read.fit(joined) == read.fit("\n".join([header, *MINUTES]))


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(["time,flow,level", *MINUTES, "End of report,,"]),
        "\n".join(["time,flow,level", *MINUTES, "Spread,2.1,1.4"]),
        "tag,flow,level\na,1,5\nb,2,3\nc,4,4\nStd. Dev,1.5,1",
        "flow,level,heat\n1,5,2\n2,3,7\n4,4,1\nEnd of report,,",
    ],
)
def test_a_note_or_statistic_at_the_foot_is_refused(read, refusal, text):
    assert refusal(read.fit, text).startswith("422 totals_row")


@pytest.mark.parametrize("word", ["NA", "N/A", "#N/A", "?"])
def test_a_first_row_of_dead_sensors_is_a_row(read, word):
    assert read.fit(f"flow,level\n{word},{word}\n1,5\n2,3")[1] == [[None, None], [1, 5], [2, 3]]


def test_a_first_row_of_single_dashes_could_be_units_or_gaps(read, refusal):
    assert refusal(read.fit, "flow,level\n-,-\n1,5\n2,3").startswith("422 ambiguous_table")


@pytest.mark.parametrize(
    ("stamps", "is_feature"),
    [
        ([*range(50), *range(49, 99)], False),
        (range(100, 0, -1), False),
        ([*range(60), *range(50, 90)], False),
        (np.random.default_rng(0).permutation(100), True),
    ],
    ids=["a repeat", "newest first", "winter time", "a duration"],
)
def test_a_clock_is_no_feature_even_if_it_does_not_always_rise(read, stamps, is_feature):
    text = "time,flow\n" + "\n".join(f"{1_700_000_000 + stamp},{stamp % 7}" for stamp in stamps)
    assert ("time" in read.fit(text)[0]) == is_feature
