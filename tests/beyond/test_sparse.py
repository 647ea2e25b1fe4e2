import gzip
import io

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.decomposition import PCA, TruncatedSVD

from tests.beyond.data import NPZ, aligned, documents, npz, post_npz
from tests.calls import fit, ok, post, problem, score


def fit_npz(http, name, matrix, **options):
    return ok(post_npz(http, f"{name}/versions", matrix, **options), 201)


def parameters(http, ref):
    return ok(http.get(f"/v1/models/{ref}/parameters"))


def with_dense_columns(matrix):
    """A clock and a constant, whose means would swamp a product taken before centring."""
    n = matrix.shape[0]
    clock = 1.7e9 + np.random.default_rng(n).normal(size=n)
    return sparse.hstack([matrix, sparse.csr_array(np.c_[clock, np.full(n, 0.3)])], format="csr")


@pytest.mark.parametrize("shape", [(300, 40), (60, 400)], ids=["tall", "wide"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_components": 4, "standardize": False, "whiten": True},
        {"n_components": "elbow", "standardize": False, "whiten": "zca", "solver": "svd"},
        {"n_components": "mle", "standardize": False},
    ],
    ids=str,
)
def test_small_cases_match_the_dense_fit(http, name, shape, options):
    matrix = with_dense_columns(documents(*shape, length=10))
    new = with_dense_columns(documents(9, shape[1], seed=1))
    made = fit_npz(http, name, matrix, **options)
    assert (made["options"]["sparse"], made["options"]["detector"]) == (True, "reconstruction")
    plain = fit(http, name, matrix.toarray(), detector="none", **options)
    assert made["data"]["constant_columns"] == plain["data"]["constant_columns"]
    found, expected = parameters(http, f"{name}@1"), parameters(http, f"{name}@2")
    for field in ("mean", "scale", "components", "explained_variance", "noise_variance"):
        assert_allclose(found[field], expected[field], rtol=1e-9, atol=1e-8, err_msg=field)

    include = ["scores", "reconstruction"] + ["log_likelihood"] * (plain["noise_variance"] > 0)
    expected = score(http, f"{name}@2", new.toarray(), include=include)
    for reply in (
        ok(post_npz(http, f"{name}@1/score", new, include=include)),
        score(http, f"{name}@1", new.toarray(), include=include),
        ok(post_npz(http, f"{name}@2/score", new, include=include)),
    ):
        for field in (*include, "reconstruction_error", "t2"):
            assert_allclose(reply[field], expected[field], rtol=1e-6, atol=1e-6, err_msg=field)


@pytest.mark.parametrize("shape", [(3000, 9000), (9000, 3000)])
def test_large_matrices_match_scikit_learn(http, name, shape):
    matrix = sparse.random_array(shape, density=0.002, format="csr", rng=0)
    made = fit_npz(http, name, matrix, n_components=6, standardize=False, detector="none")
    oracle = PCA(6, svd_solver="arpack", random_state=0).fit(matrix)
    assert made["solver"] == "lanczos"
    assert_allclose(made["explained_variance_ratio"], oracle.explained_variance_ratio_, rtol=1e-10)
    assert_allclose(parameters(http, name)["components"], oracle.components_, atol=1e-7)
    scores = ok(post_npz(http, f"{name}/project", matrix[:100]))["scores"]
    assert_allclose(scores, oracle.transform(matrix[:100]), atol=1e-7)


@pytest.mark.parametrize("as_sparse", [True, False])
@pytest.mark.parametrize("shape", [(200, 30), (30, 200)])
def test_without_centring_it_is_a_truncated_svd(http, name, shape, as_sparse):
    matrix = documents(*shape)
    send, rows = (post_npz, matrix) if as_sparse else (post, matrix.toarray())
    ok(send(http, f"{name}/versions", rows, n_components=4, center=False), 201)
    oracle = TruncatedSVD(4, algorithm="arpack", random_state=0).fit(matrix)
    given, expected = parameters(http, name), oracle.transform(matrix)
    assert not any(given["mean"])
    assert_allclose(given["singular_values"], oracle.singular_values_)
    scores = ok(send(http, f"{name}/project", rows))["scores"]
    assert_allclose(aligned(scores, expected), expected, atol=1e-8)


def test_the_limit_holds_on_new_documents_and_flags_foreign_ones(http, name):
    fit_npz(http, name, documents(600, 1500, length=60), n_components=60, standardize=False)
    normal = ok(post_npz(http, f"{name}/score", documents(2000, 1500, seed=1, length=60)))
    assert 0.002 < np.mean(normal["anomaly"]) < 0.02
    repetitive = sparse.eye_array(50, 1500, format="csr") * 60
    assert np.mean(ok(post_npz(http, f"{name}/score", repetitive))["anomaly"]) > 0.9
    later = documents(1000, 1500, seed=2, length=90)
    ok(post_npz(http, f"{name}/calibrate", later, false_alarm_rate=0.1), 201)
    flags = ok(post_npz(http, f"{name}/score", documents(1000, 1500, seed=3, length=90)))["anomaly"]
    assert np.mean(flags) == pytest.approx(0.1, abs=0.04)


def test_a_row_far_along_the_components_keeps_its_small_error(http, name):
    rows = np.vstack([[[6, 8], [-6, -8], [-4, 3], [4, -3]], np.zeros((8, 2))])
    fit_npz(http, name, sparse.csr_array(rows), n_components=1, standardize=False)
    far = sparse.csr_array([[6e8 - 0.8, 8e8 + 0.6]])
    assert_allclose(ok(post_npz(http, f"{name}/score", far))["reconstruction_error"], 1, rtol=1e-5)


def test_round_off_raises_no_flag(http, name):
    def in_span(seed):
        return documents(200, 3, seed) @ documents(3, 50)

    made = fit_npz(http, name, in_span(0), n_components=3, center=False)
    assert made["noise_variance"] == 0
    assert not any(ok(post_npz(http, f"{name}/score", in_span(1)))["anomaly"])


def test_sparse_false_gives_a_dense_model(http, name):
    made = fit_npz(http, name, documents(200, 10), sparse=False)
    assert made["options"]["detector"] == "weighted"
    assert ok(post_npz(http, f"{name}/update", documents(50, 10, 1)), 201)["n_samples"] == 250


def test_rows_too_many_to_write_out_are_scored_but_not_rebuilt(start_server):
    http = start_server(max_unpacked_bytes=10**7).http
    matrix = sparse.random_array((3000, 9000), density=0.001, rng=0)
    made = fit_npz(http, "wide", matrix, n_components=2)
    assert [each["code"] for each in made["warnings"]] == ["rare_columns"]
    assert len(ok(post_npz(http, "wide/score", matrix))["t2"]) == 3000
    problem(post_npz(http, "wide/reconstruct", matrix), 413, "too_many_rows")
    problem(post_npz(http, "wide/versions", matrix, sparse=False), 413, "unpacked_too_large")
    problem(post_npz(http, "wide/score", matrix.T), 422, "wrong_width")


def test_every_layout_and_wrapping_reads_the_same(http, name):
    matrix = documents(40, 12)
    fit_npz(http, name, matrix, n_components=2)
    expected = ok(post(http, f"{name}/project", matrix.toarray()))["scores"]
    cells = matrix.tocoo()
    halves = np.tile(cells.data / 2, 2), tuple(np.tile(cells.coords, 2))
    duplicated = sparse.coo_array(halves, shape=matrix.shape)
    kinds = (
        matrix.tocsc(),
        duplicated,
        matrix.astype(np.int8),
        sparse.csr_matrix(matrix, dtype="f4"),
    )
    path = f"/v1/models/{name}/project"
    for reply in (
        *(post_npz(http, f"{name}/project", each) for each in kinds),
        http.post(path, files={"file": ("words.npz", npz(matrix), "application/octet-stream")}),
        http.post(
            path, content=gzip.compress(npz(matrix)), headers=NPZ | {"Content-Encoding": "gzip"}
        ),
    ):
        assert_allclose(ok(reply)["scores"], expected, atol=1e-12)
    report = ok(post_npz(http, f"{name}/versions", matrix, dry_run=True))
    assert report["preview"] == matrix[:5].toarray().tolist()


def altered(**changes):
    arrays = {
        "format": b"csr",
        "shape": (3, 3),
        "data": [1.0, 2.0, 3.0],
        "indices": [0, 2, 1],
        "indptr": [0, 1, 2, 3],
    } | changes
    buffer = io.BytesIO()
    np.savez(buffer, **{key: value for key, value in arrays.items() if value is not None})
    return buffer.getvalue()


BAD_FILES = {
    "not a zip": (b"1,2\n3,4", 400, "cut short"),
    "cut short": (altered()[:-30], 400, "cut short"),
    "objects": (altered(data=np.array([1, None, 3])), 400, "plain arrays"),
    "dense arrays": (altered(format=None), 422, "save_npz"),
    "diagonals": (npz(sparse.eye_array(3)), 422, "tocsr"),
    "complex": (altered(data=[1j, 2, 3]), 422, "complex"),
    "index too high": (altered(indices=[0, 3, 1]), 400, "outside"),
    "negative index": (altered(indices=[0, -1, 1]), 400, "outside"),
    "fractional index": (altered(indices=[0, 1.5, 1]), 400, "integers"),
    "indptr past the end": (altered(indptr=[0, 1, 2, 9]), 400, "outside"),
    "indptr descends": (altered(indptr=[0, 2, 1, 3]), 400, "ascend"),
    "indptr too short": (altered(indptr=[0, 3]), 400, "indptr"),
    "row too high": (altered(format=b"coo", row=[0, 1, 3], col=[0, 1, 2]), 400, "outside"),
    "three axes": (altered(shape=(3, 3, 3)), 422, "shape"),
    "no rows": (altered(shape=(0, 3)), 422, "no rows"),
    "endless rows": (altered(shape=(10**12, 3)), 413, "unpacks"),
    "endless columns": (altered(shape=(3, 10**12)), 413, "columns"),
    "infinity": (altered(data=[1, np.inf, 3]), 422, "Row 2, column 3"),
    "gap": (altered(data=[1, np.nan, 3]), 422, "Row 2: Column 3"),
    "overflow": (altered(data=[1, 1e200, 3]), 422, "Column 3"),
    "only zeros": (altered(data=[0, 0, 0]), 422, "constant"),
}


@pytest.mark.parametrize("fault", BAD_FILES)
def test_bad_files_are_refused_with_the_cause(http, name, fault):
    content, status, hint = BAD_FILES[fault]
    assert hint in problem(post_npz(http, f"{name}/versions", content), status)
