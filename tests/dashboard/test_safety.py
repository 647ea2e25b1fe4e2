"""Users' text stays text, and the pages need no other host."""

import csv
import io
import subprocess

import pytest
from playwright.sync_api import expect

from tests.calls import ok, plant_rows, problem
from tests.servers import require_program

NAMES = [
    "<img src=x onerror=alert(1)>",
    "<a href='/'>x</a>",
    "=1+1",
    'a "b",\nc',
    "%{x} &amp; <b>",
    "it's $(touch ran)",
]


def table(rows):
    text = io.StringIO()
    csv.writer(text).writerows([NAMES, *rows.tolist()])
    return text.getvalue()


def test_names_stay_text_in_every_view(tab, name):
    def expect_no_markup():
        assert tab.page.locator("main img, main b, main svg a").count() == 0

    tab.go(f"/fit?model={name}")
    tab.upload(table(plant_rows()))
    assert [row[0] for row in tab.cells("Columns that will be used")] == NAMES
    tab.press("Fit")
    for title in ("Scores", "Loadings"):
        for text in ("<img src=x", NAMES[1], NAMES[4]):
            expect(tab.card(title)).to_contain_text(text)
    tab.card("Loadings").locator(".nsewdrag").hover(position={"x": 20, "y": 10})
    expect(tab.card("Loadings").locator(".hoverlayer")).to_contain_text(NAMES[0])
    expect_no_markup()

    tab.open("Score")
    rows = plant_rows(len(NAMES), seed=1)
    rows[range(len(NAMES)), range(len(NAMES))] += 50
    tab.upload(table(rows))
    for row, column in enumerate(NAMES, 1):
        tab.card("Flagged rows").get_by_role("button", name=f"Row {row}").click()
        expect(tab.card("Causes").locator("td").first).to_have_text(column)
    expect_no_markup()

    with tab.page.expect_download() as download:
        tab.press("Download CSV")
    cells = {
        cell for row in csv.reader(io.StringIO(download.value.path().read_text())) for cell in row
    }
    assert "'=1+1" in cells
    assert "=1+1" not in cells


def test_the_curl_command_does_what_the_form_would(tab, http, name, tmp_path):
    require_program("curl")
    file = tmp_path / """-a;b, it's "$(touch ran)".csv"""
    file.write_text(table(plant_rows()))
    tab.go(f"/fit?model={name}")
    tab.upload(file.read_text(), file.name)
    tab.page.get_by_label(NAMES[5]).uncheck()
    tab.page.get_by_label("Robust").check()

    command = tab.card("Options").locator("pre").text_content()
    environment = {"PATH": "/usr/bin:/bin:/usr/local/bin"}
    subprocess.run(command, shell=True, cwd=tmp_path, env=environment, check=True)
    made = ok(http.get(f"/v1/models/{name}"))
    assert (made["columns"], made["options"]["robust"]) == (NAMES[:5], True)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "path", ["/", "/static/dashboard/main.js", "/static/plotly.min.js", "/static/samples/pump.csv"]
)
def test_files_come_with_a_strict_policy(http, path):
    reply = http.get(path)
    policy = reply.headers["content-security-policy"]
    assert reply.status_code == 200
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert reply.headers["x-content-type-options"] == "nosniff"
    assert http.get(path, headers={"If-None-Match": reply.headers["etag"]}).status_code == 304


@pytest.mark.parametrize("path", ["dashboard/%2e%2e/routes.py", "dashboard/", "samples/%00"])
def test_no_other_file_is_served(http, path):
    problem(http.get(f"/static/{path}"), 404, "route_not_found")


def test_the_api_docs_render_offline(tab):
    tab.go("/")
    tab.open("API")
    expect(tab.page.get_by_text("/v1/models/{ref}/score").first).to_be_visible()
