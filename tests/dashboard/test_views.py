"""The views show the right numbers, for every kind of model."""

import io
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy import linalg, sparse

from tests.calls import csv, fit, npy, ok, plant_rows, promote, score

KINDS = {
    "no detector": {"detector": "none"},
    "one component": {"n_components": 1},
    "nothing left over": {"n_components": "all", "whiten": "zca"},
    "temporal": {"temporal": True},
    "kernel": {"kernel": "rbf", "n_components": 4},
    "uncentred": {"center": False, "n_components": 3},
}


def test_every_kind_of_model_has_every_view(tab, http, name):
    fit(http, name)
    for version, (kind, options) in enumerate(KINDS.items(), 2):
        made = fit(http, name, **options)
        tab.go(f"/models/{name}@{version}")
        expect(tab.card("Explained variance")).to_contain_text(f"k = {made['n_components']}")
        assert ("T² limit" in tab.traces("Scores")) == ("t2" in made["limits"]), kind
        assert tab.card("Loadings").count() == (kind != "kernel")
        for warning in made["warnings"]:
            expect(tab.page.locator("main")).to_contain_text(warning["detail"])

        tab.open("Score")
        tab.upload(npy(plant_rows(50, seed=1)), "rows.npy")
        causes = "give no causes" if kind in ("kernel", "uncentred") else "column "
        expect(tab.card("Causes")).to_contain_text(causes)
        assert ("Anomaly score" in tab.traces("Control chart")) == (kind != "no detector")

        tab.open("Compare")
        assert tab.cells("Side by side")[2][2] == str(made["n_components"])


def test_a_pca_that_was_fitted_elsewhere_has_every_view(tab, http, name):
    fit(http, name, plant_rows(d=2))
    arrays = {"mean": [0, 10], "scale": [1, 1], "components": [[0.6, 0.8]], "n_samples": 500}
    variances = {"explained_variance": [1.9], "total_variance": 2, "noise_variance": 0.1}
    ok(http.post(f"/v1/models/{name}/import", json=arrays | variances), 201)
    tab.go(f"/models/{name}")
    expect(tab.card("Scores")).to_contain_text("keeps no training rows")
    expect(tab.card("Explained variance")).to_contain_text("k = 1")
    tab.open("Score")
    tab.upload(npy(plant_rows(50, 2)), "rows.npy")
    assert "Reconstruction error" in tab.traces("Control chart")
    tab.open("Compare")
    assert tab.cells("Side by side")[0][1:] == ["300", "500"]


def test_a_sparse_file_is_fitted(tab, name):
    file = io.BytesIO()
    sparse.save_npz(file, sparse.random(200, 50, 0.1, "csr", rng=0))
    tab.go(f"/fit?model={name}")
    tab.upload(file.getvalue(), "counts.npz")
    expect(tab.card("Columns that will be used")).to_contain_text("200 rows and 50 columns")
    tab.press("Fit")
    expect(tab.card("Loadings").locator("image")).to_be_visible()


@pytest.mark.parametrize("whiten", [False, True])
def test_the_ellipse_is_where_t2_meets_its_limit(tab, http, name, whiten):
    made = fit(http, name, n_components=3, whiten=whiten)
    tab.go(f"/models/{name}")
    tab.page.get_by_label("Vertical component").select_option(label="PC3")
    expect(tab.card("Scores").locator(".ytitle")).to_contain_text("PC3")
    ellipse = tab.traces("Scores")["T² limit"]
    scores = [[x, 0, y] for x, y in zip(ellipse["x"], ellipse["y"], strict=True)]
    rows = ok(http.post(f"/v1/models/{name}/inverse", json={"rows": scores}))["rows"]
    assert score(http, name, rows)["t2"] == pytest.approx([made["limits"]["t2"]] * len(rows))


def test_the_comparison_agrees_with_scipy(tab, http, name):
    names, old = [f"tag {letter}" for letter in "abcdef"], plant_rows()
    new = plant_rows(seed=1) * [1, 3, 1, 1, 0.5, 1]
    fit(http, name, csv(old, names), n_components=2)
    retyped = [each.upper().replace(" ", "  ") for each in names[::-1]]
    fit(http, name, csv(new[:, ::-1], retyped), n_components=2)
    a, b = (ok(http.get(f"/v1/models/{name}@{version}/parameters")) for version in (1, 2))
    span = (np.array(b["components"]) * b["scale"])[:, ::-1] / a["scale"]
    angles = [linalg.subspace_angles(np.c_[each], span.T)[0] for each in a["components"]]
    shifts = (new.mean(axis=0) - old.mean(axis=0)) / old.std(axis=0)

    tab.go(f"/models/{name}@2/compare")
    assert [row[-1] for row in tab.cells("Subspace")] == [f"{x:.1f}°" for x in np.degrees(angles)]
    shown = {row[0]: float(row[-1][:-2].replace("−", "-")) for row in tab.cells("Means")}
    assert shown == pytest.approx(dict(zip(names, shifts, strict=True)), rel=0.01, abs=0.01)


def test_a_long_chart_keeps_its_spike_and_zooms_to_every_row(tab, http, name):
    fit(http, name)
    rows = plant_rows(50_000, seed=1)
    rows[31_415, 4] += 30
    rows[31_415, 0] = np.nan
    tab.go(f"/models/{name}/score")
    tab.upload(npy(rows), "rows.npy")
    line = tab.traces("Control chart")["Anomaly score"]
    assert len(line["x"]) < 2000
    assert line["x"][np.argmax(line["y"])] == 31_416

    tab.card("Flagged rows").get_by_role("button", name="Row 31,416").click()
    assert tab.cells("Causes")[0][0] == "column 5"
    expect(tab.card("Causes")).to_contain_text("1 gap")

    area = tab.card("Control chart").locator(".nsewdrag")
    for _ in range(2):
        corners = {"source_position": {"x": 200, "y": 50}, "target_position": {"x": 240, "y": 50}}
        area.drag_to(area, **corners, force=True)
        tab.page.evaluate("new Promise(done => setTimeout(done))")  # the redraw is queued
    assert set(np.diff(tab.traces("Control chart")["Anomaly score"]["x"])) == {1}
    area.dblclick(force=True, delay=20)
    expect(tab.card("Control chart").locator(".xaxislayer-above")).to_contain_text("40,000")
    assert tab.traces("Control chart")["Anomaly score"]["x"] == line["x"]


def test_a_map_has_a_dot_for_each_row(tab, http, name):
    fit(http, name)
    tab.go(f"/models/{name}/score")
    tab.upload(npy(plant_rows(120, seed=1)), "rows.npy")
    tab.press("Draw t-SNE")
    expect(tab.card("Map").locator(".scatterlayer .point")).to_have_count(120, timeout=120_000)


def test_cancel_ends_the_job(tab, http, name):
    fit(http, name)
    tab.go(f"/models/{name}/score")
    tab.upload(npy(plant_rows(20_000, seed=1)), "rows.npy")
    with tab.page.expect_request("**/v1/jobs/*") as poll:
        tab.press("Draw t-SNE")
    with tab.page.expect_response(lambda reply: reply.request.method == "DELETE"):
        tab.card("Map").get_by_role("button", name="Cancel").click()
    assert ok(http.get(poll.value.url))["status"] == "cancelled"


def test_production_can_be_rolled_back_from_a_damaged_version(open_tab, start_server):
    server = start_server()
    for version in (1, 2):
        fit(server.http, "pump")
        ok(promote(server.http, "pump", version))
    with closing(sqlite3.connect(server.folder / "pcaserve.db")) as database, database:
        database.execute("UPDATE versions SET facts = x'00' WHERE version = 2")
    tab = open_tab(server)
    tab.go("/models/pump")
    expect(tab.page.get_by_role("alert")).to_contain_text("Version 2 is damaged")
    tab.open("Versions")
    tab.press("Roll back to v1")
    tab.press("Roll back")
    expect(tab.card("Aliases")).to_contain_text("production → v1")


def test_nothing_overflows_a_phone_in_the_dark(tab, http, name):
    names = [f"a_very_long_sensor_name_from_the_plant_historian_{at}" for at in range(6)]
    name += "-long" * 10
    for seed in (0, 1):
        fit(http, name, csv(plant_rows(seed=seed), names))
    tab.page.set_viewport_size({"width": 360, "height": 740})
    tab.page.emulate_media(color_scheme="dark")
    for route, last_to_appear in {
        "/": "tbody",
        "/fit?sample": "tbody",
        f"/models/{name}/overview": ".heatmaplayer image",
        f"/models/{name}/score": ".bar",
        f"/models/{name}/compare": "tbody",
        f"/models/{name}/versions": "[aria-label=History]",
    }.items():
        tab.go(route)
        tab.page.reload()
        if route.endswith("score"):
            tab.upload(csv(plant_rows(seed=2), names))
        tab.page.locator(last_to_appear).first.wait_for()
        assert tab.page.evaluate("document.documentElement.scrollWidth") == 360, route
