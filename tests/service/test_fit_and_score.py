"""The main job, through HTTP."""

import gzip
import hashlib
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from tests.calls import CSV, SAMPLES, csv, fit, npy, ok, plant_rows, post, problem, score

NAMES = ["flow", "pressure", "current", "temperature", "coolant", "vibration"]


def close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize(
    "load", [datasets.load_wine, datasets.load_digits, datasets.load_breast_cancer]
)
def test_every_route_agrees_with_scikit_learn(http, name, load, whiten):
    rows = load().data
    scaler = StandardScaler().fit(rows)
    scaled = scaler.transform(rows)
    pca = PCA(0.9, svd_solver="full", whiten=whiten).fit(scaled)
    scores, rebuilt = pca.transform(scaled), pca.inverse_transform(pca.transform(scaled))

    description = fit(http, name, rows, n_components=0.9, whiten=whiten)
    parameters = ok(http.get(f"/v1/models/{name}/parameters?include=covariance"))
    scored = score(http, name, rows, include=["scores", "reconstruction", "log_likelihood"])
    plain = PCA(0.9, svd_solver="full").fit(scaled)

    assert (description["n_samples"], description["n_features"]) == rows.shape
    close(description["explained_variance_ratio"], pca.explained_variance_ratio_)
    close(parameters["mean"], scaler.mean_)
    close(parameters["scale"], scaler.scale_)
    for field in ("components", "explained_variance", "singular_values", "noise_variance"):
        close(parameters[field], getattr(pca, f"{field}_"))
    close(parameters["covariance"], plain.get_covariance())
    close(scored["scores"], scores)
    close(scored["reconstruction"], scaler.inverse_transform(rebuilt))
    close(scored["log_likelihood"], plain.score_samples(scaled))
    close(scored["reconstruction_error"], ((scaled - rebuilt) ** 2).sum(axis=1))
    close(scored["t2"], (plain.transform(scaled) ** 2 / plain.explained_variance_).sum(axis=1))
    close(ok(post(http, f"{name}/project", rows, n_components=2))["scores"], scores[:, :2])
    close(ok(post(http, f"{name}/inverse", scores))["rows"], scored["reconstruction"])
    close(ok(post(http, f"{name}/reconstruct", rows))["rows"], scored["reconstruction"])


def test_the_sample_leak_is_flagged_and_traced(http, name):
    normal = (SAMPLES / "pump.csv").read_bytes()
    created = http.post(f"/v1/models/{name}/versions", files={"file": ("pump.csv", normal)})
    scored = score(http, name, (SAMPLES / "pump-leak.csv").read_text(), include="causes")

    assert ok(http.get(created.headers["location"])) == ok(created, 201)
    assert created.json()["columns"] == NAMES
    assert created.json()["data"]["digest"] == f"sha256:{hashlib.sha256(normal).hexdigest()}"
    assert np.mean(scored["anomaly"][:180]) <= 0.03
    assert np.mean(scored["anomaly"][-40:]) == 1
    assert scored["anomaly"] == [value > 1 for value in scored["anomaly_score"]]
    assert {causes[0]["column"] for causes in scored["causes"][-40:]} == {"pressure"}
    assert scored["labels"]["time"][0] == "2026-03-02T22:40:00"


def bodies(rows):
    """The same named table in every format, as keyword arguments for a request."""
    frame = pd.DataFrame(rows, columns=NAMES)
    table, arrow = pa.Table.from_pandas(frame), io.BytesIO()
    with pa.ipc.new_stream(arrow, table.schema) as writer:
        writer.write_table(table)
    text = csv(rows, NAMES).encode()
    lines = "\n".join(str(record).replace("'", '"') for record in frame.to_dict("records"))
    typed = {
        "application/vnd.apache.parquet": frame.to_parquet(),
        "application/vnd.apache.arrow.stream": arrow.getvalue(),
        "application/x-ndjson": lines,
        "application/x-npy": npy(rows),
        "text/csv; charset=utf-8": text,
    }
    return [
        {"json": {"columns": NAMES, "rows": rows.tolist()}},
        {"json": {"rows": frame.to_dict("records")}},
        *(
            {"content": content, "headers": {"Content-Type": kind}}
            for kind, content in typed.items()
        ),
        {"content": gzip.compress(text), "headers": CSV | {"Content-Encoding": "gzip"}},
        {"content": iter([text[:100], text[100:]]), "headers": CSV},
        {"files": {"file": ("rows.parquet", frame.to_parquet())}},
    ]


def test_every_body_format_fits_and_scores_alike(http, name):
    rows = plant_rows()
    reference = fit(http, name, csv(rows, NAMES))
    expected = score(http, name, rows)
    for body in bodies(rows):
        fitted = ok(http.post(f"/v1/models/{name}/versions", **body), 201)
        close(fitted["explained_variance"], reference["explained_variance"])
        assert fitted["limits"] == pytest.approx(reference["limits"])
    for body in bodies(rows):
        scored = ok(http.post(f"/v1/models/{name}@1/score", **body))
        close(scored["anomaly_score"], expected["anomaly_score"])


def test_every_reply_format_holds_the_same_numbers(http, name):
    rows = plant_rows()
    fit(http, name, rows)
    expected = score(http, name, rows)
    readers = {
        "text/csv": lambda content: pd.read_csv(io.BytesIO(content)),
        "application/x-npy": lambda content: np.load(io.BytesIO(content)),
        "application/vnd.apache.arrow.stream": lambda content: pa.ipc.open_stream(
            content
        ).read_all(),
    }
    for accept, read in readers.items():
        response = post(http, f"{name}/score", rows, {"Accept": accept})
        assert response.headers["content-type"].startswith(accept)
        assert (response.headers["pcaserve-model"], response.headers["pcaserve-version"]) == (
            name,
            "1",
        )
        close(np.array(read(response.content)["t2"]), expected["t2"])
    problem(post(http, f"{name}/score", rows, {"Accept": "text/html"}), 406)


def test_columns_are_matched_by_name(http, name):
    rows = plant_rows()
    fit(http, name, csv(rows, NAMES))
    shuffled = csv(np.c_[rows[:, ::-1], rows[:, 0]], [f" {n.upper()}" for n in NAMES[::-1]] + ["x"])

    close(score(http, name, shuffled)["t2"], score(http, name, rows)["t2"])
    assert "'flow'" in problem(post(http, f"{name}/score", csv(rows[:, 1:], NAMES[1:])), 422)


@pytest.mark.parametrize("height", [1, 3_000, 60_000, 500_000])
def test_a_batch_scores_alike_on_the_loop_in_a_thread_and_in_a_process(server, http, name, height):
    fit(http, name)
    rows = plant_rows(height, seed=3)
    rows[-1, 0] = np.nan
    accept = {"Accept": "application/x-npy"}
    whole = np.load(io.BytesIO(post(http, f"{name}/score", rows, accept, include="scores").content))

    assert whole["missing"].sum() == 1
    close(whole["anomaly_score"][-1:], score(http, name, rows[-1:])["anomaly_score"])
    close(whole["scores"][:1], score(http, name, rows[:1], include="scores")["scores"])
    rows[-1, 0] = 1e200
    assert f"Row {height}:" in problem(post(http, f"{name}/score", rows), 422)


def test_detector_none_leaves_the_flags_out(http, name):
    assert fit(http, name, detector="none")["limits"] == {}
    assert set(score(http, name, plant_rows(2))) == {
        "model",
        "version",
        "reconstruction_error",
        "t2",
    }


def test_the_false_alarm_rate_can_move_for_one_request(http, name):
    fit(http, name, plant_rows(3000))
    rows = plant_rows(5000, seed=1)
    for rate in (0.01, 0.2):
        flagged = np.mean(score(http, name, rows, false_alarm_rate=rate)["anomaly"])
        assert rate / 3 < flagged < rate * 1.5


def test_gaps_are_counted_and_filled(http, name):
    rows = plant_rows()
    rows[5, 1] = -9999
    assert fit(http, name, rows, missing_values=-9999)["data"]["missing_cells"] == 1
    complete = plant_rows(1, seed=2)[0].tolist()
    gappy = [[None, *complete[1:]], [-9999, *complete[1:]], complete, [None] * 6]
    scored = score(http, name, gappy)

    assert scored["missing"] == [1, 1, 0, 6]
    assert scored["anomaly"] == [False, False, False, True]
    assert ok(post(http, f"{name}/reconstruct", gappy))["rows"][0][0] == pytest.approx(
        complete[0], abs=0.5
    )


def test_dry_run_reports_the_reading_and_stores_nothing(http, name):
    cells = ["1,5;Bad", "2,5;4", "0,5;3"]
    text = "Export\ntime;a;b\n" + "".join(f"2026-01-01 00:0{n};{c}\n" for n, c in enumerate(cells))
    report = ok(post(http, f"{name}/versions", text, dry_run=True))

    assert report["columns"] == ["a", "b"]
    assert report["preview"] == [[1.5, None], [2.5, 4], [0.5, 3]]
    assert report["data"]["status_words"] == {"Bad": 1}
    problem(http.get(f"/v1/models/{name}"), 404)


def test_update_equals_one_fit_on_all_rows(http, name):
    first, second = plant_rows(seed=1), plant_rows(seed=2) + 0.5
    fit(http, name, csv(first, NAMES), description="first")
    updated = ok(post(http, f"{name}/update", csv(second[:, ::-1], NAMES[::-1]), tag="a:b"), 201)
    fit(http, name, np.vstack([first, second]))
    stepwise, at_once = (ok(http.get(f"/v1/models/{name}@{v}/parameters")) for v in (2, 3))

    assert (updated["origin"], updated["parent"], updated["n_samples"]) == ("update", 1, 600)
    assert (updated["options"]["description"], updated["options"]["tag"]) == ("first", ["a:b"])
    for field in ("mean", "scale", "components", "explained_variance", "noise_variance"):
        close(stepwise[field], at_once[field])


def test_forget_fades_the_old_rows(http, name):
    first, second = plant_rows(seed=1), plant_rows(seed=2) + 5
    fit(http, name, first)
    ok(post(http, f"{name}/update", second, forget=0.25), 201)
    expected = (0.25 * first.mean(axis=0) + second.mean(axis=0)) / 1.25
    close(ok(http.get(f"/v1/models/{name}/parameters"))["mean"], expected)


def test_calibrate_keeps_the_components_and_moves_the_limits(http, name):
    def noisier(seed):
        return plant_rows(1000, seed=seed) + np.random.default_rng(seed + 9).normal(
            0, 0.3, (1000, 6)
        )

    original = fit(http, name)
    calibrated = ok(post(http, f"{name}/calibrate", noisier(1)), 201)

    assert (calibrated["parent"], calibrated["solver"]) == (1, original["solver"])
    assert calibrated["explained_variance"] == original["explained_variance"]
    assert np.mean(score(http, f"{name}@1", noisier(2))["anomaly"]) > 0.3
    assert np.mean(score(http, f"{name}@2", noisier(2))["anomaly"]) < 0.03


def test_the_sample_holds_training_scores(http, name):
    rows = plant_rows(5000)
    fit(http, name, rows)
    sample = ok(http.get(f"/v1/models/{name}/sample"))

    assert 1000 < len(sample["rows"]) <= 2000
    close(sample["scores"], ok(post(http, f"{name}/project", rows[sample["rows"]]))["scores"])


def test_large_parameters_come_from_a_worker_process(http, name):
    fit(http, name, plant_rows(30, 700), detector="none")
    covariance = np.array(
        ok(http.get(f"/v1/models/{name}/parameters?include=covariance"))["covariance"]
    )
    assert np.trace(covariance) == pytest.approx(700 * 30 / 29)


def test_a_server_starts_without_the_libraries_that_only_fits_and_files_need():
    code = "import sys, pcaserve.app, pcaserve.cli.main; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"scipy", "pyarrow", "alembic", "psycopg", "onnx"} & set(loaded.stdout.split())


def test_a_rate_at_which_an_rbf_model_could_flag_nothing_is_refused(http, name):
    fit(http, name, kernel="rbf")
    far = plant_rows(1) + 1000
    assert score(http, name, far, false_alarm_rate=0.05)["anomaly"] == [True]
    assert "higher rate" in problem(post(http, f"{name}/score", far, false_alarm_rate=1e-9), 422)
