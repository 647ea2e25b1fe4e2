"""Agreement with scikit-learn's scaler and full SVD."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from tests.pca.routes import low_rank

DATA = {
    "wine": lambda: datasets.load_wine().data,
    "digits": lambda: datasets.load_digits().data,
    "breast_cancer": lambda: datasets.load_breast_cancer().data,
    "tall": lambda: low_rank(5000, 20, 6, noise=0.5) + 40,
    "square": lambda: low_rank(90, 80, 6, noise=0.5),
    "wide": lambda: low_rank(30, 300, 6, noise=0.5) - 7,
    "rank_deficient": lambda: low_rank(200, 25, 9),
}


@cache
def oracle(name, n_components, standardize):
    rows = np.ascontiguousarray(DATA[name]())
    scaler = StandardScaler(with_std=standardize).fit(rows)
    pca = PCA(None if n_components == "all" else n_components, svd_solver="full")
    return rows, scaler, pca.fit(scaler.transform(rows))


def agree(actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=1e-9 * np.abs(expected).max())


@pytest.mark.parametrize("name", DATA)
@pytest.mark.parametrize("n_components", [5, 0.95, "all"])
@pytest.mark.parametrize("standardize", [True, False])
def test_agrees_with_scikit_learn(fit, name, n_components, standardize):
    rows, scaler, pca = oracle(name, n_components, standardize)
    model, scaled = fit(rows, n_components, standardize), scaler.transform(rows)
    real = np.count_nonzero(pca.explained_variance_ratio_ > 1e-24)
    assert (model.n_components, model.rank) == (pca.n_components_, real)
    agree(model.mean, scaler.mean_)
    assert_allclose(model.scale, scaler.scale_ if standardize else 1, rtol=1e-12)
    for field in ("explained_variance", "explained_variance_ratio", "singular_values"):
        assert_allclose(getattr(model, field)[:real], getattr(pca, field + "_")[:real], rtol=1e-9)
    assert_allclose(model.noise_variance, pca.noise_variance_, rtol=1e-9)
    agree(model.components[:real], pca.components_[:real])
    scores = pca.transform(scaled)
    agree(model.project(rows), scores)
    nearest = pca.inverse_transform(scores)
    agree(model.reconstruct(rows), scaler.inverse_transform(nearest))
    errors, t2 = model.distances(rows)
    agree(t2, (scores[:, :real] ** 2 / pca.explained_variance_[:real]).sum(axis=1))
    if n_components != "all":
        agree(errors, ((scaled - nearest) ** 2).sum(axis=1))


@pytest.mark.parametrize("name", ["wine", "digits", "breast_cancer", "tall", "rank_deficient"])
def test_the_probabilistic_model_agrees_with_scikit_learn(fit, name):
    rows, scaler, pca = oracle(name, 5, True)
    model = fit(rows, 5, standardize=True)
    agree(model.covariance(), pca.get_covariance())
    agree(model.log_likelihood(rows), pca.score_samples(scaler.transform(rows)))


@pytest.mark.parametrize("name", ["wine", "breast_cancer", "tall", "square"])
@pytest.mark.parametrize("standardize", [True, False])
def test_minkas_rule_agrees_with_scikit_learn(fit, name, standardize):
    rows, _, pca = oracle(name, "mle", standardize)
    assert fit(rows, "mle", standardize).n_components == pca.n_components_
