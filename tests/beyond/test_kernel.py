import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import KernelPCA
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import KernelCenterer, StandardScaler

from tests.beyond.data import aligned, ring
from tests.calls import fit, ok, plant_rows, post, problem, score

CENTRE = np.random.default_rng(9).normal(0, 0.1, (500, 2))


def project(http, name, rows, **options):
    return np.array(ok(post(http, f"{name}/project", rows, **options))["scores"])


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(
    "kernel",
    [
        {"kernel": "rbf", "gamma": 0.2},
        {"kernel": "rbf", "gamma": 15},
        {"kernel": "poly", "gamma": 0.5},
        {"kernel": "poly", "gamma": 0.1, "degree": 4, "coef0": 0},
    ],
    ids=str,
)
@pytest.mark.parametrize("width", [2, 8])
def test_exact_scores_match_scikit_learn(http, name, kernel, standardize, width):
    random = np.random.default_rng(width)
    rows = np.c_[ring(300), random.normal(0, 0.3, (300, width - 2))] + 0.5
    new = np.vstack([rows[:50], random.normal(0.5, 1, (200, width))])
    made = fit(http, name, rows, n_components=4, standardize=standardize, **kernel)
    scaler = StandardScaler(with_mean=standardize, with_std=standardize).fit(rows)
    oracle = KernelPCA(4, eigen_solver="dense", **kernel).fit(scaler.transform(rows))
    expected = oracle.transform(scaler.transform(new))
    assert made["solver"] == "eigh"
    assert_allclose(aligned(project(http, name, new), expected), expected, atol=1e-7)
    assert_allclose(made["explained_variance"], oracle.eigenvalues_ / 299, rtol=1e-8)


def test_the_error_is_the_distance_in_feature_space(http, name):
    rows, new = plant_rows(), plant_rows(20, seed=1) + 0.3
    made = fit(http, name, rows, kernel="rbf")
    gamma = made["options"]["gamma"]
    assert made["options"]["detector"] == "reconstruction"
    scaler = StandardScaler().fit(rows)
    among, across = (
        rbf_kernel(scaler.transform(each), scaler.transform(rows), gamma) for each in (rows, new)
    )
    reply = score(http, name, new, include="scores")
    squares = np.array(reply["scores"]) ** 2
    lengths = 1 - 2 * across.mean(axis=1) + among.mean()
    assert_allclose(reply["reconstruction_error"], lengths - squares.sum(axis=1), atol=1e-9)
    assert_allclose(reply["t2"], (squares / made["explained_variance"]).sum(axis=1))
    spectrum = np.linalg.eigvalsh(KernelCenterer().fit_transform(among))[::-1]
    assert made["n_components"] == np.searchsorted(spectrum.cumsum() / spectrum.sum(), 0.95) + 1


@pytest.mark.parametrize(
    ("n", "noise", "in_order"), [(300, 0.15, False), (600, 0.1, True), (3000, 0.05, False)]
)
def test_the_centre_of_a_ring_is_flagged(http, name, n, noise, in_order):
    rows = ring(n, noise=noise)
    if in_order:
        rows = rows[np.arctan2(*rows.T).argsort()]
    made = fit(http, name, rows, kernel="rbf")
    assert made["solver"] == ("eigh" if n <= 2000 else "nystroem")
    assert np.mean(score(http, name, CENTRE)["anomaly"]) >= 0.95
    assert 0.002 < np.mean(score(http, name, ring(5000, 1, noise))["anomaly"]) <= 0.02
    fit(http, name, rows)
    assert not any(score(http, name, CENTRE)["anomaly"])


def test_the_limit_is_held_out_where_the_fit_has_learned_its_rows_by_heart(http, name):
    random = np.random.default_rng(0)
    made = fit(http, name, random.normal(size=(300, 20)), kernel="rbf")
    assert made["n_components"] == made["options"]["n_components"] == 100
    assert [each["code"] for each in made["warnings"]] == ["components_capped"]
    assert np.mean(score(http, name, random.normal(size=(3000, 20)))["anomaly"]) <= 0.02


def test_landmarks_are_seeded_and_come_close_to_the_exact_fit(http, name):
    rows = plant_rows(800)
    scores = []
    for options in (
        {},
        {"n_landmarks": 150},
        {"n_landmarks": 150},
        {"n_landmarks": 150, "seed": 1},
    ):
        fit(http, name, rows, kernel="rbf", n_components=3, detector="none", **options)
        scores.append(project(http, name, rows))
    exact, first, again, other = scores
    assert (first == again).all()
    assert (first != other).any()
    assert abs(aligned(first, exact) - exact).mean() < 0.01 * exact.std()


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@pytest.mark.parametrize("whiten", [False, True])
def test_the_learned_preimage_returns_to_the_rows(http, name, kernel, whiten):
    rows, new = ring(600) * [3, 100] + [10, 1e6], ring(200, 1) * [3, 100] + [10, 1e6]
    fit(http, name, rows, kernel=kernel, n_components=3, whiten=whiten)
    rebuilt = ok(post(http, f"{name}/reconstruct", new))["rows"]
    assert (np.sqrt(np.mean((rebuilt - new) ** 2, axis=0)) < [0.2, 7]).all()
    scores = project(http, name, new)
    assert_allclose(ok(post(http, f"{name}/inverse", scores))["rows"], rebuilt)
    problem(post(http, f"{name}/inverse", scores[:, :2]), 422, "wrong_width")
    if whiten:
        assert_allclose(np.cov(project(http, name, rows).T), np.eye(3), atol=1e-8)


def test_parameters_and_sample_describe_the_fit_without_its_rows(http, name):
    rows = ring(200)
    made = fit(http, name, rows, kernel="rbf")
    given = ok(http.get(f"/v1/models/{name}/parameters", params={"n_components": 2}))
    assert given["explained_variance"] == made["explained_variance"][:2]
    assert sum(given["spectrum"]) == pytest.approx(given["total_variance"])
    assert not [field for field in given.values() if np.ndim(field) > 1]
    sample = ok(http.get(f"/v1/models/{name}/sample"))
    expected = project(http, name, rows)[sample["rows"], :20]
    assert_allclose(sample["scores"], expected, atol=1e-9)


def test_calibrate_moves_the_limit_and_keeps_the_scores(http, name):
    fit(http, name, ring(400), kernel="rbf", detector="none")
    assert "anomaly" not in score(http, name, CENTRE)
    made = ok(post(http, f"{name}/calibrate", ring(2000, 1, 0.1), false_alarm_rate=0.05), 201)
    assert made["options"]["detector"] == "reconstruction"
    assert (project(http, f"{name}@1", CENTRE) == project(http, f"{name}@2", CENTRE)).all()
    later = ring(4000, 2, 0.1)
    assert np.mean(score(http, name, later)["anomaly"]) == pytest.approx(0.05, abs=0.02)
    assert np.mean(score(http, name, later, false_alarm_rate=0.2)["anomaly"]) > 0.15


def test_a_move_in_a_constant_column_is_flagged_in_any_unit(http, name):
    fit(http, name, np.c_[ring(300), np.full(300, 3e-7)], kernel="rbf")
    assert score(http, name, [[1, 0, 3e-7], [1, 0, 4e-7]])["anomaly"] == [False, True]


def test_a_kernel_too_narrow_to_flag_says_so(http, name):
    made = fit(http, name, kernel="rbf", gamma=1e4, n_components=5)
    assert "weak_detector" in [each["code"] for each in made["warnings"]]


def test_a_column_swamped_by_a_gross_value_is_named(http, name):
    rows = ring(300)
    rows[7, 1] = -9999
    (warning,) = fit(http, name, rows, kernel="rbf")["warnings"]
    assert (warning["code"], "column 2" in warning["detail"]) == ("weak_detector", True)


@pytest.mark.parametrize("rows", [[[1], [2]], [[1, 2], [1, 2], [3, 5]], [[0, 0]] * 9 + [[1, 1]]])
def test_tiny_tables_fit(http, name, rows):
    made = fit(http, name, rows, kernel="rbf")
    assert "few_rows" in [each["code"] for each in made["warnings"]]
    assert not any(score(http, name, rows)["anomaly"])


@pytest.mark.parametrize(
    ("rows", "options", "code"),
    [
        ([[1, 2]], {"kernel": "rbf"}, "too_few_rows"),
        ([[1, 2]] * 5, {"kernel": "rbf"}, "no_variance"),
        (ring(50), {"kernel": "rbf", "gamma": 1e-30}, "no_variance"),
        (ring(50), {"kernel": "poly", "gamma": 1e200}, "out_of_range"),
        (ring(50), {"kernel": "rbf", "n_components": 50}, "invalid_option"),
        (ring(50), {"kernel": "poly", "n_components": "all"}, "invalid_option"),
        (ring(50), {"kernel": "rbf", "n_landmarks": 3, "n_components": 0.99}, "invalid_option"),
    ],
)
def test_unusable_fits_are_refused(http, name, rows, options, code):
    problem(post(http, f"{name}/versions", rows, **options), 422, code)


def test_a_huge_row_is_flagged_or_refused(http, name):
    fit(http, name, ring(100), kernel="rbf")
    assert score(http, name, [[1e200, 0]])["anomaly"] == [True]
    fit(http, name, ring(100), kernel="poly", n_components=3)
    assert "Row 2" in problem(post(http, f"{name}/score", [[0, 1], [1e200, 0]]), 422)
