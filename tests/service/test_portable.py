import hashlib
import json
import os

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from pcaserve.operations.portable import archive
from pcaserve.store.records import Contents
from tests.calls import csv, fit, ok, plant_rows, post, problem, score

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

ROWS = plant_rows(60, seed=1) + np.eye(60, 6) * 5
EVERYTHING = ["scores", "reconstruction"]


def exported(http, ref, **options):
    response = http.get(f"/v1/models/{ref}/export", params=options)
    assert response.status_code == 200, response.text
    return response.content


def import_file(http, name, content):
    return http.post(f"/v1/models/{name}/import", content=content)


def test_another_service_scores_and_updates_an_export_identically(http, name, start_server):
    original = fit(http, name, csv(plant_rows(), "abcdef"), temporal=True, tag="site:north")
    file, other = exported(http, name), start_server().http

    imported = ok(import_file(other, name, file), 201)
    as_form = ok(other.post("/v1/models/copy/import?description=spare", files={"file": file}), 201)

    assert imported["origin"] == "import"
    assert imported["options"] == original["options"]
    assert as_form["options"] == original["options"] | {"description": "spare"}
    assert score(other, name, ROWS, include="causes") == score(http, name, ROWS, include="causes")
    here, there = (ok(post(each, f"{name}/update", ROWS), 201) for each in (http, other))
    assert here["explained_variance"] == there["explained_variance"]


def test_a_cut_or_altered_file_is_refused(http, name):
    fit(http, name)
    file, random = exported(http, name), np.random.default_rng(0)
    damaged = [file[:length] for length in (0, 8, 50, len(file) // 2, len(file) - 1)]
    for at in (0, 9, 20, *random.integers(len(file), size=8), len(file) - 1):
        damaged.append(file[:at] + bytes([file[at] ^ 1]) + file[at + 1 :])

    for content in [*damaged, file + b"\n"]:
        problem(import_file(http, f"{name}-copy", content), 422, "invalid_export")
    problem(http.get(f"/v1/models/{name}-copy"), 404)


def test_a_right_checksum_over_wrong_parts_is_refused(http, name):
    fit(http, name)
    fit(http, name, plant_rows(d=4))
    six, four = (archive.unpack(exported(http, f"{name}@{version}")) for version in (1, 2))
    for contents in (
        Contents(six.facts, four.arrays, six.lineage),
        Contents(six.facts, six.lineage, six.lineage),
        Contents(six.facts, six.arrays, b"junk"),
        Contents(b"{}", six.arrays, six.lineage),
    ):
        problem(import_file(http, name, archive.pack(contents)), 422, "invalid_export")


def test_a_file_from_a_later_release_says_so(http, name):
    fit(http, name)
    body = bytearray(exported(http, name)[:-32])
    body[8] += 1
    problem(
        import_file(http, name, bytes(body) + hashlib.sha256(body).digest()), 422, "newer_format"
    )


def parameters_of(pca):
    return {
        "mean": pca.mean_.tolist(),
        "scale": [1] * len(pca.mean_),
        "components": pca.components_.tolist(),
        "explained_variance": pca.explained_variance_.tolist(),
        "total_variance": pca.explained_variance_[0] / pca.explained_variance_ratio_[0],
        "noise_variance": pca.noise_variance_,
        "n_samples": pca.n_samples_,
    }


def test_arrays_from_elsewhere_score_and_can_be_calibrated(http, name):
    pca = PCA(2).fit(plant_rows())
    ok(http.post(f"/v1/models/{name}/import", json=parameters_of(pca)), 201)

    scored = score(http, name, ROWS, include=["scores", "log_likelihood"])
    assert_allclose(scored["scores"], pca.transform(ROWS), atol=1e-9)
    assert_allclose(scored["log_likelihood"], pca.score_samples(ROWS), rtol=1e-9)
    assert ok(http.get(f"/v1/models/{name}/sample"))["scores"] == []
    ok(post(http, f"{name}/calibrate", plant_rows(seed=2)), 201)
    assert all(score(http, name, ROWS)["anomaly"][:6])


@pytest.mark.parametrize(
    "change",
    [
        {"scale": [1]},
        {"scale": [0] * 6},
        {"components": [[1] * 6, [1] * 6]},
        {"explained_variance": [1, 2]},
        {"columns": ["a"]},
        {"means": []},
    ],
)
def test_unusable_arrays_are_refused(http, name, change):
    body = parameters_of(PCA(2).fit(plant_rows())) | change
    problem(http.post(f"/v1/models/{name}/import", json=body), 422, "invalid_parameters")


def two_states(seed):
    rows = plant_rows(1200, seed=seed)
    rows[(np.arange(1200) // 100) % 2 == 0] += [30, -20, 0, 10, 0, 5]
    return rows


def with_constant(seed):
    rows = plant_rows(seed=seed)
    rows[:, 2] = 7
    return rows


@pytest.mark.parametrize(
    ("make_rows", "options"),
    [
        (lambda seed: plant_rows(seed=seed), {}),
        (lambda seed: plant_rows(seed=seed), {"detector": "reconstruction", "whiten": "true"}),
        (lambda seed: plant_rows(seed=seed), {"detector": "none", "whiten": "zca"}),
        (lambda seed: plant_rows(seed=seed) + 1e6, {"standardize": False}),
        (lambda seed: plant_rows(60, 600, seed), {"n_components": 2}),
        (two_states, {}),
        (with_constant, {}),
        (with_constant, {"detector": "reconstruction"}),
    ],
)
def test_onnxruntime_gets_the_services_numbers(http, name, make_rows, options):
    fit(http, name, make_rows(0), **options)
    rows = make_rows(1)
    rows[:6] += np.eye(6, rows.shape[1]) * 40
    expected = score(http, name, rows, include=EVERYTHING)
    session = onnxruntime.InferenceSession(exported(http, name, format="onnx"))
    names = [output.name for output in session.get_outputs()]

    assert set(names) == set(expected) - {"model", "version"}
    for field, values in zip(names, session.run(None, {"rows": rows}), strict=True):
        assert_allclose(values, expected[field], rtol=1e-9, atol=1e-9, err_msg=field)


def test_onnx_names_its_columns_and_flags_a_gap(http, name):
    fit(http, name, csv(with_constant(0), "abcdef"))
    session = onnxruntime.InferenceSession(exported(http, name, format="onnx"))
    rows = np.tile(with_constant(0).mean(axis=0), (7, 1))
    rows[range(6), range(6)] = np.nan

    assert json.loads(session.get_modelmeta().custom_metadata_map["columns"]) == list("abcdef")
    assert session.run(["anomaly"], {"rows": rows})[0].tolist() == [True] * 6 + [False]


def test_a_temporal_model_has_no_onnx_form(http, name):
    fit(http, name, temporal=True)
    assert "temporal" in problem(http.get(f"/v1/models/{name}/export?format=onnx"), 422)
