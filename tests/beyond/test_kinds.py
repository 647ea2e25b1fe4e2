"""What the kinds of model share, and what they refuse."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from tests.beyond.data import post_npz
from tests.calls import fit, ok, plant_rows, post, problem, score

KINDS = {"kernel": {"kernel": "rbf"}, "sparse": {"sparse": True}}


@pytest.fixture(scope="module", params=KINDS)
def model(request, http):
    fit(http, f"some-{request.param}", n_components=2, **KINDS[request.param])
    return f"some-{request.param}"


@pytest.mark.parametrize("kind", [{}, {"sparse": True}], ids=["dense", "sparse"])
def test_zca_output_has_identity_covariance(http, name, kind):
    rows = plant_rows()
    fit(http, name, rows, whiten="zca", n_components="all", detector="none", **kind)
    white = np.array(ok(post(http, f"{name}/project", rows))["scores"])
    assert_allclose(np.cov(white.T), np.eye(6), atol=1e-9)
    # Of all whitenings, only ZCA's is symmetric.
    crossed = white.T @ (rows - rows.mean(axis=0)) / rows.std(axis=0)
    assert_allclose(crossed, crossed.T, atol=1e-7)
    assert_allclose(ok(post(http, f"{name}/inverse", white))["rows"], rows, atol=1e-9)


def test_zca_keeps_every_direction_unless_told_otherwise(http, name):
    rows = plant_rows()
    fit(http, name, rows, whiten="zca")
    white = ok(post(http, f"{name}/project", rows))["scores"]
    assert_allclose(np.cov(white, rowvar=False), np.eye(6), atol=1e-9)
    fit(http, name, rows, whiten="zca", n_components=2)
    white = ok(post(http, f"{name}/project", rows))["scores"]
    assert_allclose(np.linalg.eigvalsh(np.cov(white, rowvar=False)), [0] * 4 + [1] * 2, atol=1e-9)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        *(
            (kind | {option: value}, option)
            for kind in KINDS.values()
            for option, value in {"detector": "weighted", "temporal": True, "robust": True}.items()
        ),
        ({"kernel": "rbf", "whiten": "zca"}, "zca"),
        ({"kernel": "rbf", "n_components": "mle"}, "mle"),
        ({"kernel": "rbf", "solver": "svd"}, "solver"),
        ({"kernel": "rbf", "center": False}, "center"),
        ({"kernel": "rbf", "degree": 2}, "degree"),
        ({"sparse": False, "center": False}, "center"),
        ({"gamma": 1}, "gamma"),
        ({"n_landmarks": 10}, "n_landmarks"),
    ],
    ids=str,
)
def test_options_outside_the_table_are_refused(http, name, options, named):
    reply = post(http, f"{name}/versions", plant_rows(), **options)
    assert named in problem(reply, 422, "incompatible_options")


@pytest.mark.parametrize("options", [{"detector": "weighted"}, {"kernel": "rbf"}, {"robust": True}])
def test_an_npz_body_is_held_to_the_table_too(http, name, options):
    reply = post_npz(http, f"{name}/versions", sparse.csr_array(plant_rows()), **options)
    problem(reply, 422, "incompatible_options")


def test_operations_outside_the_table_are_refused(http, model):
    rows = plant_rows(5)
    for reply in (
        post(http, f"{model}/update", rows),
        post(http, f"{model}/calibrate", rows, detector="weighted"),
        post(http, f"{model}/score", rows, include="causes"),
        http.get(f"/v1/models/{model}/export?format=onnx"),
    ):
        problem(reply, 422, "incompatible_options")


def test_a_kernel_has_no_density_and_no_covariance(http, name):
    fit(http, name, kernel="rbf")
    problem(post(http, f"{name}/score", plant_rows(5), include="log_likelihood"), 422)
    problem(http.get(f"/v1/models/{name}/parameters?include=covariance"), 422)


def test_a_gap_is_refused_with_its_place(http, model):
    rows = plant_rows(50)
    rows[6, 2] = np.nan
    replies = [post(http, f"{model}/{each}", rows) for each in ("score", "project", "calibrate")]
    replies.append(post(http, f"{model}/versions", rows, **KINDS[model.removeprefix("some-")]))
    for reply in replies:
        assert problem(reply, 422, "missing_values").startswith("Row 7: Column 3 is missing")


def test_an_export_scores_the_same_once_imported(http, model, name):
    file = http.get(f"/v1/models/{model}/export").content
    headers = {"Content-Type": "application/octet-stream"}
    ok(http.post(f"/v1/models/{name}/import", content=file, headers=headers), 201)
    rows, include = plant_rows(20, seed=1), ["scores", "reconstruction"]
    original = score(http, model, rows, include=include)
    assert score(http, name, rows, include=include) == original | {"model": name}


def test_the_server_loads_none_of_this_for_plain_models():
    listing = "import sys, pcaserve.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    unwanted = ("scipy.sparse", "umap", "openTSNE", "pcaserve.pca.kernel", "pcaserve.pca.sparse")
    assert not [module for module in loaded if module.startswith(unwanted)]
