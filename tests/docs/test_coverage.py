"""The docs name everything that a user can meet, and link only to what exists."""

import json
import re
from pathlib import Path

import pytest
import typer

from pcaserve import errors
from pcaserve.cli.main import app
from pcaserve.settings import Settings

ROOT = Path(__file__).parents[2]
PAGES = [
    ROOT / "README.md",
    ROOT / "benchmarks" / "README.md",
    *sorted((ROOT / "docs").glob("*.md")),
]


def page(name):
    return (ROOT / "docs" / name).read_text()


def test_settings():
    documented = set(re.findall(r"^\| `PCASERVE_(\w+)`", page("settings.md"), re.MULTILINE))
    assert documented == {name.upper() for name in Settings.model_fields}


def test_error_codes():
    kinds = {
        name: kind.status
        for name, kind in vars(errors).items()
        if isinstance(kind, type) and issubclass(kind, errors.ServiceError)
    }
    # The command line and cluster fits run outside the service, and end with an exit code.
    files = [
        p
        for p in (ROOT / "service").rglob("*.py")
        if not re.search("/cli/|/cluster|transfer", p.as_posix().partition("service/")[2])
    ]
    source = "".join(path.read_text() for path in files)
    calls = re.findall(rf'\b({"|".join(kinds)})\(\s*"([a-z_]+)"', source)
    rows = re.findall(r"^\| (\d{3}) \| (`.*?`) \|", page("errors.md"), re.MULTILINE)
    documented = {
        (int(status), code) for status, codes in rows for code in re.findall(r"\w+", codes)
    }
    own_classes = {(405, "method_not_allowed"), (501, "missing_extra")}
    assert (
        documented
        == {(kinds[kind], code) for kind, code in calls if code != "invalid_setting"} | own_classes
    )


def test_warning_codes():
    source = "".join(path.read_text() for path in (ROOT / "service").rglob("*.py"))
    section = page("detection.md").partition("## Warnings")[2].partition("\n## ")[0]
    documented = set(re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE))
    assert documented == set(re.findall(r'\bNotice\(\s*"(\w+)"', source))


def test_commands():
    commands = typer.main.get_command(app).commands
    assert not [name for name in commands if f"`{name}" not in page("command-line.md")]


def test_routes_and_options():
    document = json.loads((ROOT / "openapi" / "openapi.json").read_text())
    text = "".join(path.read_text() for path in PAGES)
    for path, operations in document["paths"].items():
        assert "/" + re.findall(r"/(\w+)", path)[-1] in text
        for operation in operations.values():
            options = {p["name"] for p in operation["parameters"] if p["in"] == "query"} - {"after"}
            assert not [name for name in options if not re.search(rf"[`?&]{name}\b", text)], path


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_links(path):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
