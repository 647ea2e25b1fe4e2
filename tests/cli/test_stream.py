"""Rows that come down a pipe."""

import json

import pytest
from numpy.testing import assert_allclose

from tests import calls
from tests.cli.commands import column

LEAK = (calls.SAMPLES / "pump-leak.csv").read_bytes()
HEADER, *LINES = LEAK.splitlines(keepends=True)


@pytest.fixture(scope="module")
def expected(http, pump):
    return calls.score(http, pump, LEAK.decode())["anomaly_score"]


def reversed_cells(line):
    return b",".join(line.strip().split(b",")[::-1]) + b"\n"


def say(process, text, answers=None):
    process.stdin.write(text)
    process.stdin.flush()
    return (answers or process.stdout).readline()


def test_each_row_is_answered_before_the_next_is_written(cli, pump, expected):
    with cli.start("score", pump, "-") as live:
        out = say(live, b"Pump 7\n\n" + HEADER + LINES[0] + LINES[1][:9]) + live.stdout.readline()
        out += say(live, LINES[1][9:])
        assert say(live, b"sensor offline\n", live.stderr).startswith(b"Skipped line 6.")
        assert say(live, b"1;2;3\n", live.stderr).startswith(b"Skipped line 7.")
        out += say(live, LINES[2])
        out += say(live, reversed_cells(HEADER) + reversed_cells(LINES[3]))
        out += say(live, reversed_cells(LINES[4].replace(LINES[4].split(b",")[1], b"", 1)))
        live.stdin.close()
        assert live.wait() == 8
    assert_allclose(column(out, "anomaly_score")[:4], expected[:4], rtol=1e-9)
    assert column(out, "missing") == [0, 0, 0, 0, 1]


@pytest.mark.parametrize("header", [HEADER, b""], ids=["header", "no header"])
def test_bad_lines_cost_only_themselves(cli, pump, expected, header):
    lines = [*LINES[:20], b"1,2\n", *LINES[20:99], b'"open\n', b"\xff\n", *LINES[99:]]
    out, errors = cli.run("score", pump, stdin=header + b"".join(lines).strip(), code=8)
    assert_allclose(column(out, "anomaly_score"), expected, rtol=1e-9)
    assert errors.count("Skipped line") == 3
    assert ("No header line" in errors) == (not header)


def test_a_header_can_come_from_the_file(cli, pump, expected, tmp_path):
    (log := tmp_path / "log.csv").write_bytes(b"".join(map(reversed_cells, [HEADER, *LINES])))
    tail = b"".join(map(reversed_cells, LINES[:5]))
    out, errors = cli.run("score", pump, "--header", log, stdin=tail)
    assert_allclose(column(out, "anomaly_score"), expected[:5], rtol=1e-9)
    assert errors == ""


def test_a_later_header_that_lacks_a_column_ends_it(cli, pump):
    text = HEADER + LINES[0] + HEADER.replace(b"flow", b"level") + LINES[1]
    out, errors = cli.run("score", pump, stdin=text, code=3)
    assert len(column(out, "t2")) == 1
    assert "needs 'flow'" in errors


def test_json_lines(cli, pump, expected):
    names = HEADER.decode().strip().split(",")[1:]
    rows = [dict(zip(names, map(float, x.split(b",")[1:]), strict=True)) for x in LINES[:3]]
    text = "\n".join(map(json.dumps, rows)).encode()
    out, _ = cli.run("score", pump, "--type", "jsonl", "--format", "json", stdin=text)
    assert_allclose([json.loads(line)["anomaly_score"] for line in out.splitlines()], expected[:3])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LEAK.replace(b"flow", b"flaw"), "needs 'flow'"),
        (b"1,2\n" * 500, "2 columns"),
        (HEADER, "No line"),
        (b"", "no rows"),
    ],
    ids=["wrong header", "wrong width", "only a header", "empty"],
)
def test_input_that_cannot_work_ends_it(cli, pump, text, message):
    out, errors = cli.run("score", pump, stdin=text, code=3)
    assert out == b""
    assert message in errors.splitlines()[-1]
    assert len(errors.splitlines()) <= 11


@pytest.mark.parametrize("follow", [False, True])
def test_the_version_changes_only_if_asked(cli, http, name, follow):
    normal = (calls.SAMPLES / "pump.csv").read_text()
    calls.fit(http, name, normal, n_components=1)
    with cli.start("score", name, "--format", "json", *["--follow"] * follow) as live:
        before = say(live, HEADER + LINES[0])
        calls.fit(http, name, normal, n_components=3)
        assert (say(live, LINES[0]) != before) == follow


def test_a_stream_outlasts_a_restart_of_the_service(cli, start_server, expected):
    server = start_server()
    calls.fit(server.http, "pump", (calls.SAMPLES / "pump.csv").read_text(), temporal=True)
    with cli.start("score", "pump", "--url", server.url) as live:
        out = say(live, HEADER + LINES[0]) + live.stdout.readline()
        server.kill()
        live.stdin.write(LINES[1])
        live.stdin.flush()
        server.start()
        out += live.communicate()[0]
    assert_allclose(column(out, "anomaly_score"), expected[:2], rtol=1e-9)
