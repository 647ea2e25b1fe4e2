"""What people do in the dashboard, from start to end."""

import pytest
from playwright.sync_api import expect

from tests.calls import SAMPLES, csv, fit, ok, plant_rows, post, promote, score

LEAK = (SAMPLES / "pump-leak.csv").read_text()
NAMES = list("abcdef")


def aliases_of(http, name, version):
    return ok(http.get(f"/v1/models/{name}@{version}"))["aliases"]


def test_from_an_empty_service_to_a_cause_and_a_promotion(open_tab, start_server):
    server = start_server()
    tab = open_tab(server)
    tab.go("/")
    tab.open("Try the sample data")
    expect(tab.card("Columns that will be used")).to_contain_text("1,000 rows and 6 columns")
    tab.press("Fit")
    expect(tab.card("Explained variance")).to_contain_text("k = 2")
    expect(tab.card("Scores")).to_contain_text("vibration")
    expect(tab.card("Loadings").locator("image")).to_be_visible()
    expect(tab.card("What the fit found")).to_contain_text("time (a time stamp)")

    tab.open("Score")
    tab.press("Score the sample: a pump that starts to leak")
    scored = score(server.http, "pump", LEAK, include="causes", n_causes=5)
    expect(tab.figure("Flagged")).to_have_text(str(sum(scored["anomaly"])))

    flagged = [row for row, flag in enumerate(scored["anomaly"]) if flag]
    dot = tab.card("Control chart").locator(".scatterlayer .trace").nth(1).locator(".point").last
    dot.hover(force=True)
    dot.click(force=True)
    expect(tab.card("Causes").locator("h3")).to_have_text(f"Row {flagged[-1] + 1}")
    leading = scored["causes"][flagged[-1]][0]
    expect(tab.card("Causes")).to_contain_text(str(leading["observed"]))
    column, _, observed, expected, _ = tab.cells("Causes")[0]
    assert (column, float(observed)) == (leading["column"], leading["observed"])
    assert float(expected) == pytest.approx(leading["expected"], abs=0.05)

    with tab.page.expect_download() as download:
        tab.press("Download CSV")
    wanted = post(
        server.http, "pump/score", LEAK, {"Accept": "text/csv"}, include="causes", n_causes=5
    )
    assert download.value.path().read_text() == wanted.text

    tab.press("Promote")
    tab.press("Promote")
    expect(tab.page.locator(".badge", has_text="production")).to_be_visible()
    assert aliases_of(server.http, "pump", 1) == ["production"]


def test_rolling_back_twice_goes_back_twice(tab, http, name):
    for version in (1, 2, 3):
        fit(http, name)
        ok(promote(http, name, version))
    tab.go(f"/models/{name}/versions")
    for version in (2, 1):
        tab.press(f"Roll back to v{version}")
        tab.press("Roll back")
        expect(tab.card("Aliases")).to_contain_text(f"production → v{version}")
        assert aliases_of(http, name, version) == ["production"]
    expect(tab.card("Aliases")).not_to_contain_text("Roll back")
    assert tab.cells("History")[0][0] == "Moved production from v2 to v1"

    tab.press("Alias v2")
    tab.press("Set alias")
    expect(tab.card("Aliases")).to_contain_text("staging → v2")
    tab.press("Delete v3")
    tab.press("Delete")
    expect(tab.card("History")).to_contain_text("Deleted v3")


def test_a_stale_page_cannot_undo_another_promotion(open_tab, server, http, name):
    fit(http, name)
    fit(http, name)
    tab = open_tab(server, refusals=[409])
    tab.go(f"/models/{name}@1/versions")
    tab.press("Promote v1")
    ok(promote(http, name, 2))
    tab.press("Promote")
    expect(tab.page.get_by_role("dialog").get_by_role("alert")).to_be_visible()
    assert aliases_of(http, name, 2) == ["production"]


def test_errors_stay_in_place_and_the_form_is_kept(open_tab, server, http, name):
    tab = open_tab(server, refusals=[415])
    tab.go(f"/fit?model={name}")
    tab.upload("words", "notes.docx")
    expect(tab.page.get_by_role("alert")).to_contain_text("unsupported_format")

    tab.upload(csv(plant_rows(), NAMES))
    tab.page.get_by_label("c", exact=True).uncheck()
    tab.page.get_by_label("Components").first.fill("9")
    tab.press("Fit")  # Only the job finds out that there are too few columns for this.
    expect(tab.card("Options").get_by_role("alert")).to_contain_text("invalid_option")

    tab.page.get_by_label("Components").first.fill("3")
    tab.press("Fit")
    expect(tab.figure("Components")).to_have_text("3")
    assert ok(http.get(f"/v1/models/{name}"))["columns"] == list("abdef")


def test_a_dropped_file_is_scored(tab, http, name):
    fit(http, name)
    tab.go(f"/models/{name}/score")
    transfer = tab.page.evaluate_handle(
        """text => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([text], "rows.csv"));
            return transfer;
        }""",
        csv(plant_rows(40), NAMES).partition("\n")[2],
    )
    tab.page.locator(".drop").dispatch_event("drop", {"dataTransfer": transfer})
    expect(tab.figure("Rows")).to_have_text("40")


def test_keys_are_asked_for_and_never_shown(open_tab, start_server):
    read, write = "read-key-0123456789abcdef", "write-key-0123456789abcdef"
    server = start_server(read_keys=read, write_keys=write)
    server.http.headers["Authorization"] = f"Bearer {write}"
    fit(server.http, "pump", (SAMPLES / "pump.csv").read_text())
    tab = open_tab(server, refusals=[401, 403])

    def enter(key, reason):
        dialog = tab.page.get_by_role("dialog").filter(has_text=reason)
        dialog.get_by_label("Key").fill(key)
        tab.page.keyboard.press("Enter")

    tab.go("/models/pump/score")
    enter("wrong", "only with a key")
    enter(read, "did not accept")
    tab.press("Score the sample: a pump that starts to leak")
    assert tab.cells("Causes")
    assert "Bearer $PCASERVE_KEY" in tab.page.content()

    tab.go("/models/pump")
    expect(tab.page.get_by_text("Only a write key may see the training rows.")).to_be_visible()
    tab.press("Promote")
    tab.press("Promote")
    enter(write, "needs a write key")
    expect(tab.page.locator(".badge", has_text="production")).to_be_visible()
    assert not [
        key for key in (read, write) if key in " ".join([tab.page.content(), *tab.addresses])
    ]

    tab.press("Forget key")
    expect(tab.page.get_by_role("dialog")).to_contain_text("only with a key")


def test_the_keyboard_alone_is_enough(tab, http, name):
    def activate(target):
        target.wait_for()
        for _ in range(60):
            tab.page.keyboard.press("Tab")
            if target.evaluate("node => node === document.activeElement"):
                break
        expect(target).to_be_focused()
        marked = "node => getComputedStyle(node.closest('.drop') ?? node).outlineStyle"
        assert target.evaluate(marked) == "solid"
        tab.page.keyboard.press("Enter")

    def named(role, text):
        return tab.page.get_by_role(role, name=text, exact=True)

    tab.go(f"/fit?model={name}")
    with tab.page.expect_file_chooser() as chooser:
        activate(tab.page.locator("input[type=file]"))
    chooser.value.set_files(SAMPLES / "pump.csv")
    activate(named("button", "Fit"))
    activate(named("link", "Score"))
    activate(named("button", "Score the sample: a pump that starts to leak"))
    third = tab.card("Flagged rows").get_by_role("button").nth(2)
    activate(third)
    expect(tab.card("Causes").locator("h3")).to_have_text(third.text_content())
    activate(named("button", "Promote"))
    tab.page.keyboard.press("Enter")
    expect(tab.page.locator(".badge", has_text="production")).to_be_visible()
    assert aliases_of(http, name, 1) == ["production"]
