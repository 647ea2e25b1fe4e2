import gzip
import json
import re
import socket
import subprocess
import sys

import httpx
import numpy as np
import pytest
from numpy.testing import assert_allclose

from pcaserve.operations.options import FitOptions
from tests import calls
from tests.cli.commands import column
from tests.servers import wait_until

NORMAL, LEAK = calls.SAMPLES / "pump.csv", calls.SAMPLES / "pump-leak.csv"


def test_the_life_of_a_model(cli, name, tmp_path):
    flags = ("--no-standardize", "--n-components", 2, "--exclude", "flow", "--exclude", "coolant")
    made = cli.json("fit", name, NORMAL, *flags)
    assert (made["n_components"], made["n_features"]) == (2, 4)
    assert made["options"]["standardize"] is False
    assert cli.json("update", name, stdin=NORMAL.read_bytes())["n_samples"] == 2000
    assert cli.json("calibrate", name, NORMAL, "--false-alarm-rate", 0.1)["parent"] == 2
    assert cli.json("promote", f"{name}@1")["alias"] == "production"
    cli.run("promote", f"{name}@latest", "--expected-version", 2, code=5)
    exported, _ = cli.run("export", name)
    assert cli.json("import", name, "-", stdin=exported)["limits"] == made["limits"]
    cli.run("import", name, "-", stdin=exported[:-1], code=3)
    cli.run("delete", f"{name}@2")
    cli.run("delete", name, "--alias", "production")
    assert [each["version"] for each in cli.json("list", name)] == [1, 3, 4]
    cli.run("delete", name)
    cli.run("show", name, code=4)


def test_files_give_what_http_gives(cli, http, pump, tmp_path):
    expected = calls.score(http, pump, LEAK.read_text(), include=["scores", "reconstruction"])
    (packed := tmp_path / "leak.csv.gz").write_bytes(gzip.compress(LEAK.read_bytes()))
    out, errors = cli.run("score", pump, packed)
    assert (column(out, "anomaly_score"), errors) == (expected["anomaly_score"], "")

    lines = cli.run("project", pump, LEAK, "--format", "json")[0].splitlines()
    assert_allclose([json.loads(line)["pc1"] for line in lines], np.array(expected["scores"])[:, 0])
    assert json.loads(lines[0])["time"] == expected["labels"]["time"][0]

    rows = calls.npy(np.loadtxt(LEAK, delimiter=",", skiprows=1, usecols=range(1, 7)))
    out, _ = cli.run("reconstruct", pump, "--type", "npy", stdin=rows)
    assert_allclose(column(out, "flow"), np.array(expected["reconstruction"])[:, 0])


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (("fit", "x", "absent.csv"), 1, "absent.csv: No such file"),
        (("fit", "x", NORMAL, NORMAL), 2, "--scheduler"),
        (("fit", "x", NORMAL, "--n-components", "1.0"), 3, "ambiguous"),
        (("fit", "x", NORMAL, "--sparse", "--robust"), 3, "robust"),
        (("score", "cli-pump", "rows.csv.gz", "--header", LEAK), 2, "plain CSV"),
    ],
)
def test_exit_codes(cli, pump, arguments, code, message):
    assert message in cli.run(*arguments, code=code)[1]


@pytest.mark.parametrize("format", ["csv", "json", "table"])
def test_a_flag_can_set_the_exit_code(cli, pump, tmp_path, format):
    (calm := tmp_path / "calm.csv").write_text("".join(LEAK.read_text().splitlines(True)[:3]))
    command = ("score", pump, "--fail-on-anomaly", "--format", format)
    cli.run(*command, calm)
    assert len(cli.run(*command, LEAK, code=9)[0].splitlines()) == 300 + (format != "json")
    cli.run(*command, stdin=LEAK.read_bytes(), code=9)


def test_a_copied_registry_is_private_and_a_wrong_url_leaves_nothing(cli, server, tmp_path):
    source, copy = f"sqlite:///{server.folder}/pcaserve.db", tmp_path / "copy.db"
    cli.run("copy-registry", f"sqlite:///{tmp_path}/typo.db", f"sqlite:///{copy}", code=1)
    _, errors = cli.run("copy-registry", source, f"sqlite:///{tmp_path}/no/folder.db", code=7)
    assert "Nothing was copied: unable to open" in errors
    assert list(tmp_path.iterdir()) == []
    cli.run("copy-registry", source, f"sqlite:///{copy}")
    assert copy.stat().st_mode & 0o777 == 0o600


def test_a_service_that_is_locked_or_gone(cli, start_server):
    locked = start_server(read_keys="r" * 32)
    assert "PCASERVE_KEY" in cli.run("list", "--url", locked.url, code=6)[1]
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        cli.run("list", "--url", f"http://127.0.0.1:{unheard.getsockname()[1]}", code=7)


def test_a_closed_pipe_ends_it_quietly(cli, pump):
    with cli.start("score", pump, NORMAL) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_users_text_cannot_steer_a_terminal(cli, http, name, tmp_path):
    text = "[red]a\x1b]0;title\x07\x9b2J"
    (table := tmp_path / "table.csv").write_text(calls.csv(calls.plant_rows(50, 3), [text, *"bc"]))
    for arguments in [
        ("fit", name, table, "--description", text),
        ("list", name),
        ("reconstruct", name, table),
        ("reconstruct", name, table, "--format", "csv"),
        ("score", name, NORMAL),
    ]:
        shown = cli.on_terminal(*arguments)
        assert "[red]a\\x1b]0;title\\x07\\x9b2J" in shown
        assert not re.search("\x1b]|\x07|\x9b", shown)


def test_json_lines_cannot_steer_a_terminal(cli, http, name, tmp_path):
    (table := tmp_path / "table.csv").write_text(
        calls.csv(calls.plant_rows(9, 2), ["a\x9b2J", "b"])
    )
    calls.fit(http, name, table.read_text())
    assert "a\\x9b2J" in cli.on_terminal("reconstruct", name, table, "--format", "json")


def modules_loaded_by(cli, *arguments):
    program = "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n"
    program += "from pcaserve.cli.main import main; main()"
    command = [sys.executable, "-c", program, *arguments]
    return set(subprocess.check_output(command, env=cli.environment, text=True).split())


def test_scoring_a_file_loads_nothing_that_it_does_not_use(cli, pump):
    loaded = modules_loaded_by(cli, "score", pump, LEAK)
    assert "httpx" in loaded
    assert not {"rich.console", "pyarrow", "scipy", "sqlalchemy", "fastapi"} & loaded


def test_help_loads_nothing_heavy_and_lists_every_fit_option(cli):
    loaded = modules_loaded_by(cli, "--help")
    assert "typer" in loaded
    assert not {"numpy", "httpx", "pydantic", "rich.console"} & loaded
    text = cli.run("fit", "--help")[0].decode()
    assert all(f"--{option.replace('_', '-')} " in text for option in FitOptions.model_fields)


def test_demo_serves_a_model_and_leaves_nothing(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(cli.environment, "TMPDIR", str(tmp_path))
    with cli.start("demo", "--port", 0, cwd=tmp_path, stderr=subprocess.DEVNULL) as demo:
        try:
            url = next(m[0] for line in demo.stdout if (m := re.search(rb"http://[\d.:]+", line)))
            with httpx.Client(base_url=url.decode(), timeout=60, trust_env=False) as http:
                wait_until(lambda: http.get("/readyz").is_success)
                assert calls.score(http, "pump", LEAK.read_text())["anomaly"][-1]
        finally:
            demo.terminate()
    assert list(tmp_path.iterdir()) == []
