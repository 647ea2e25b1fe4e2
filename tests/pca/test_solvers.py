"""Which solver runs, how often the rows are read, and that speed never costs the answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse

from pcaserve.pca.decomposition import decompose
from pcaserve.pca.recipe import Recipe
from pcaserve.pca.rows import FLOAT64_EPSILON
from pcaserve.pca.sparse.fitting import fit as fit_sparse
from tests.pca.routes import RowsInPieces, fit_by, in_memory, low_rank, with_spectrum


@pytest.mark.parametrize(
    ("rule", "solver", "reads"), [(0.95, "eigh", 1), (8, "eigh", 1), ("all", "svd", 2)]
)
@pytest.mark.parametrize("asked", ["auto", "eigh"])
def test_collinear_rows_are_read_again_only_if_k_reaches_the_null_space(rule, solver, reads, asked):
    values = low_rank(3000, 12, 4, noise=0.3)
    rows = RowsInPieces(np.column_stack([values, values[:, 0] + values[:, 1], np.ones(3000)]))
    assert decompose(rows, Recipe(rule, solver=asked)).solver == solver
    assert rows.reads == reads


@pytest.mark.parametrize(("n", "d"), [(1700, 800), (900, 800), (800, 1000), (300, 300)])
def test_auto_uses_the_randomized_solver_where_it_converges(n, d):
    rows = low_rank(n, d, 8, noise=0.3)
    fast = fit_by(in_memory, rows, 5)
    whole = fit_by(in_memory, rows, 5, solver="eigh")
    assert (fast.solver, whole.solver) == ("randomized", "eigh")
    for field in ("components", "explained_variance_ratio", "noise_variance"):
        assert_allclose(
            getattr(fast.projection, field), getattr(whole.projection, field), rtol=0, atol=1e-10
        )


@pytest.mark.parametrize("asked", ["auto", "randomized"])
def test_a_flat_spectrum_is_not_left_to_the_randomized_solver(asked):
    rows, axes = with_spectrum(np.linspace(1, 0.9, 800), 900, 800)
    found = fit_by(in_memory, rows, 5, solver=asked)
    assert found.solver == "eigh"
    assert_allclose(abs(found.projection.components), abs(axes[:5]), atol=1e-9)


def test_the_same_request_gives_the_same_model_and_the_seed_hardly_matters():
    rows = low_rank(400, 300, 12, noise=0.3)
    first, again, other = (
        fit_by(in_memory, rows, 5, solver="randomized", seed=seed) for seed in (1, 1, 2)
    )
    assert first.solver == "randomized"
    assert_array_equal(first.projection.components, again.projection.components)
    assert not np.array_equal(first.projection.components, other.projection.components)
    assert_allclose(first.projection.components, other.projection.components, atol=1e-10)


@pytest.mark.parametrize("k", [1, 2, 4, 30])
def test_tied_variances_give_orthonormal_axes_of_that_variance(fit, k):
    rows, _ = with_spectrum([3] * 3 + [1] * 97, 250, 100)
    model = fit(rows, k)
    assert_allclose(model.components @ model.components.T, np.eye(k), atol=1e-12)
    assert_allclose(model.project(rows).var(axis=0, ddof=1), ([9] * 3 + [1] * 97)[:k])


@pytest.mark.parametrize("copies", [2, 3, 5, 6])
@pytest.mark.parametrize("apart", [0, 1e-14, 1e-11, 1e-8, 1e-5])
def test_iteration_finds_every_copy_of_a_repeated_variance(copies, apart):
    """The rest is so faint that the search converges before rounding can bring a copy in."""
    leading = np.r_[1 - apart * np.arange(copies), np.linspace(0.98, 0.9, 8)]
    rows, _ = with_spectrum(np.r_[leading, [0.01] * 100], 320, 300)
    k = copies + 3
    recipe = Recipe(k, standardize=False, solver="randomized", detector="none")
    dense = in_memory(rows, FLOAT64_EPSILON, recipe)
    thin = fit_sparse(sparse.csr_array(rows), FLOAT64_EPSILON, recipe, lambda done: None)
    assert (dense.solver, thin.findings.solver) == ("randomized", "lanczos")
    for projection in (dense.projection, thin.model.projection):
        assert_allclose(projection.explained_variance, leading[:k] ** 2, rtol=1e-10)


def test_a_failure_of_divide_and_conquer_is_retried(monkeypatch):
    real_svd = linalg.svd

    def fails_as_gesdd_can(matrix, lapack_driver, **options):
        if lapack_driver == "gesdd":
            raise linalg.LinAlgError("SVD did not converge")
        return real_svd(matrix, lapack_driver=lapack_driver, **options)

    monkeypatch.setattr(linalg, "svd", fails_as_gesdd_can)
    found = fit_by(in_memory, with_spectrum([3, 2], 20, 4)[0], 2, solver="svd")
    assert_allclose(found.projection.explained_variance, [9, 4])
