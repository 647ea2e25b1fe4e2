import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.manifold import trustworthiness

from tests.beyond.data import documents, post_npz
from tests.calls import fit, ok, plant_rows, post, problem
from tests.servers import wait_until

ASYNC = {"Prefer": "respond-async"}


@pytest.fixture(scope="module")
def plant(http):
    fit(http, "mapped", n_components=3)
    return "mapped/map"


def draw(http, path, rows, **options):
    return ok(post(http, path, rows, **options))["coordinates"]


@pytest.mark.parametrize("method", ["tsne", "umap"])
def test_maps_of_the_digits_are_trustworthy_and_seeded(http, name, method):
    digits = load_digits().data[:600]
    fit(http, name, digits, standardize=False, n_components="all", detector="none")
    assert trustworthiness(digits, draw(http, f"{name}/map", digits, method=method)) >= 0.97
    few = [draw(http, f"{name}/map", digits[:30], method=method, seed=seed) for seed in (1, 1, 2)]
    assert few[0] == few[1] != few[2]
    shaping = {"tsne": {"perplexity": 4}, "umap": {"n_neighbors": 4, "min_dist": 0.8}}[method]
    for option in shaping.items():
        assert (
            draw(http, f"{name}/map", digits[:30], method=method, seed=1, **dict([option]))
            != few[0]
        )


def test_a_job_gives_the_same_map_and_labels_come_back(http, name):
    rows = [
        {"id": f"r{at}", "a": a, "b": b} for at, (a, b) in enumerate(plant_rows(20, 2).tolist())
    ]
    fit(http, name, rows, n_components=1)
    direct = ok(post(http, f"{name}/map", rows))
    assert direct["labels"] == {"id": [row["id"] for row in rows]}
    started = post(http, f"{name}/map", rows, ASYNC)
    ok(started, 202)
    assert wait_until(lambda: ok(http.get(started.headers["location"]))["result"]) == direct
    lines = post(http, f"{name}/map", rows, {"Accept": "text/csv"}).text.splitlines()
    assert lines[0] == "id,coordinates.x,coordinates.y"


def test_many_rows_become_a_job_unasked(http, plant):
    job = ok(post(http, plant, plant_rows(5001)), 202)
    assert ok(http.delete(f"/v1/jobs/{job['id']}"))["status"] == "cancelled"


def test_every_kind_of_model_maps(http, name):
    for options in ({"kernel": "rbf"}, {"whiten": "zca"}):
        fit(http, name, **options)
        assert np.shape(draw(http, f"{name}/map", plant_rows(12))) == (12, 2)
    ok(post_npz(http, f"{name}/versions", documents(50, 80), n_components=4), 201)
    assert len(ok(post_npz(http, f"{name}/map", documents(12, 80)))["coordinates"]) == 12


@pytest.mark.parametrize(
    ("rows", "options", "status", "code"),
    [
        (plant_rows(4), {}, 422, "too_few_rows"),
        (np.ones((9, 6)), {}, 422, "no_variance"),
        (plant_rows(100_001), {}, 413, "too_many_rows"),
        (plant_rows(5000), {"perplexity": 4000}, 413, "too_many_rows"),
        (plant_rows(20), {"perplexity": 20}, 422, "invalid_option"),
        (plant_rows(20), {"n_components": 4}, 422, "invalid_option"),
        (plant_rows(20), {"method": "isomap"}, 422, "invalid_option"),
        (plant_rows(20), {"min_dist": 0.5}, 422, "incompatible_options"),
        (plant_rows(20), {"method": "umap", "perplexity": 5}, 422, "incompatible_options"),
    ],
)
def test_unusable_requests_are_refused(http, plant, rows, options, status, code):
    problem(post(http, plant, rows, **options), status, code)


def test_without_the_extra_the_answer_is_the_install_command(tmp_path, start_server):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['openTSNE'] = None")
    http = start_server(environment={"PYTHONPATH": str(tmp_path)}).http
    fit(http, "plain")
    detail = problem(post(http, "plain/map", plant_rows(20)), 501, "missing_extra")
    assert 'pip install ".[maps]"' in detail
