import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from threadpoolctl import threadpool_limits

from pcaserve.errors import Invalid
from pcaserve.pca.recipe import Recipe
from pcaserve.pca.rows import FLOAT64_EPSILON
from pcaserve.pca.sparse.fitting import fit
from pcaserve.pca.sparse.lanczos import leading_pairs
from pcaserve.pca.sparse.products import Bands

SPECTRA = {
    "flat": np.linspace(1, 0.5, 600),
    "steep": 0.5 ** np.arange(600.0),
    "low rank": np.r_[3.0, 2.0, 1.0, np.zeros(597)],
    "all equal": np.ones(600),
    "many ties": np.r_[np.full(9, 2.0), np.linspace(1, 0, 591)],
    "ties among few values": np.repeat([3.0, 2.0, 1.0], 200),
}


def fitted(matrix, **options):
    recipe = Recipe(standardize=False, detector="none", **options)
    return fit(sparse.csr_array(matrix), FLOAT64_EPSILON, recipe, lambda _: None)


@pytest.mark.parametrize("name", SPECTRA)
def test_lanczos_finds_a_planted_spectrum(name):
    spectrum = SPECTRA[name]
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(600, 600))).Q
    matrix = axes * spectrum @ axes.T
    values, vectors = leading_pairs(lambda rows: rows @ matrix, 600, 12, 0, 1e-10)
    assert_allclose(values, spectrum[:12], atol=1e-13)
    assert_allclose(vectors @ vectors.T, np.eye(12), atol=1e-12)
    assert_allclose(vectors @ matrix, values[:, None] * vectors, atol=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_solvers_agree_with_the_svd_of_the_dense_matrix(seed):
    random = np.random.default_rng(seed)
    shape, center = random.integers(120, 300, 2), bool(seed % 2)
    matrix = sparse.random_array(shape, density=random.choice([0.02, 0.3, 0.8]), rng=seed)
    dense = matrix.toarray() - center * matrix.toarray().mean(axis=0)
    _, values, axes = np.linalg.svd(dense, full_matrices=False)
    for solver, used in {"eigh": "eigh", "svd": "svd", "randomized": "lanczos"}.items():
        result = fitted(matrix, n_components=5, center=center, solver=solver)
        assert result.findings.solver == used
        assert_allclose(result.model.projection.singular_values, values[:5], rtol=1e-11)
        assert_allclose(abs(result.model.projection.components), abs(axes[:5]), atol=1e-7)


@pytest.mark.parametrize("shape", [(2500, 9000), (9000, 2500)])
def test_components_past_the_rank_are_orthonormal_and_whiten_to_zero(shape):
    left = sparse.random_array((shape[0], 3), density=0.03, rng=0)
    matrix = (left @ sparse.random_array((3, shape[1]), density=0.03, rng=1)).tocsr()
    projection = fitted(matrix, n_components=5, whiten=True).model.projection
    assert_allclose(projection.components @ projection.components.T, np.eye(5), atol=1e-10)
    assert_allclose(projection.project(matrix).std(axis=0, ddof=1), [1, 1, 1, 0, 0], atol=1e-9)
    assert projection.noise_variance == 0


def test_threads_change_no_product():
    matrix = sparse.random_array((3000, 2000), density=0.3, format="csr", rng=0)
    for each in (matrix, matrix.T):
        columns = np.random.default_rng(0).normal(size=(each.shape[1], 4))
        with threadpool_limits(3):
            assert (Bands(each).times(columns) == each @ columns).all()


def test_fractions_on_a_large_matrix():
    noise = sparse.random_array((8100, 8100), density=0.001, rng=0)
    decaying = noise @ sparse.diags_array(0.9 ** np.arange(8100.0).clip(max=200))
    ratios = fitted(decaying, n_components=0.9).model.projection.explained_variance_ratio
    assert ratios[:-1].sum() <= 0.9 < ratios.sum()
    capped = fitted(noise, most_components=10)
    assert capped.recipe.n_components == 10
    assert [each.code for each in capped.findings.warnings] == ["components_capped"]
    with pytest.raises(Invalid, match="a count"):
        fitted(noise, n_components=0.9)
