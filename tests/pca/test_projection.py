"""Properties of a projection, on seeded random shapes, units and offsets."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pcaserve.errors import Invalid
from tests.pca.routes import ROUTES, SOLVERS, fit_by, in_memory, low_rank

seeds = pytest.mark.parametrize("seed", range(48))


def random_fit(seed, keep_rank=False, **options):
    rng = np.random.default_rng(seed)
    n, d = int(rng.integers(6, 10 ** rng.uniform(1, 3.3))), int(rng.integers(2, 70))
    rank = int(rng.integers(2, min(n - 1, d) + 1))
    rows = (low_rank(n, d, rank, seed=seed) + rng.normal(0, 20, d)) * 10 ** rng.uniform(-1, 1, d)
    k = rank if keep_rank else int(rng.integers(1, rank))
    route, solver = ROUTES[seed % 4], SOLVERS[seed // 4 % 4]
    return rows, fit_by(route, rows, k, seed % 3 > 0, solver=solver, **options).projection


@seeds
def test_components_are_orthonormal_and_scores_uncorrelated(seed):
    rows, model = random_fit(seed)
    identity = np.eye(model.n_components)
    scores = model.project(rows) / np.sqrt(model.explained_variance)
    assert_allclose(model.components @ model.components.T, identity, atol=1e-11)
    assert_allclose(scores.T @ scores / (len(rows) - 1), identity, atol=1e-9)


@seeds
def test_the_training_error_is_the_dropped_variance(seed):
    rows, model = random_fit(seed)
    errors, t2 = model.distances(rows)
    dropped = model.noise_variance * (min(rows.shape) - model.n_components)
    assert_allclose(errors.sum(), (len(rows) - 1) * dropped, rtol=1e-9)
    assert_allclose(t2.sum(), (len(rows) - 1) * model.n_components, rtol=1e-9)
    assert_allclose(model.explained_variance.sum() + dropped, model.total_variance)


@seeds
@pytest.mark.parametrize("whiten", [False, True, "zca"])
def test_the_rank_reconstructs_exactly(seed, whiten):
    rows, model = random_fit(seed, keep_rank=True, whiten=whiten)
    errors, t2 = model.distances(rows)
    assert (model.rank, model.noise_variance) == (model.n_components, 0)
    assert (errors <= model.error_limit(0.0, t2)).all()
    assert_allclose(model.reconstruct(rows), rows, atol=1e-9)
    assert_allclose(model.inverse(model.project(rows)), rows, atol=1e-9)


@seeds
def test_whitened_scores_have_unit_covariance_and_zca_rotates_them_back(seed):
    rows, model = random_fit(seed, whiten=True)
    scores = model.project(rows)
    assert_allclose(scores.T @ scores / (len(rows) - 1), np.eye(model.n_components), atol=1e-9)
    _, zca = random_fit(seed, whiten="zca")
    assert_allclose(zca.project(rows), scores @ model.components, atol=1e-9)


@seeds
def test_a_row_scores_the_same_alone_and_in_a_batch(seed):
    rows, model = random_fit(seed)
    batch = np.resize(rows, (5000, rows.shape[1]))
    together = np.array(model.distances(batch))
    for where in (slice(0, 1), slice(2500, 2504), slice(4999, 5000)):
        assert_allclose(model.distances(batch[where]), together[:, where], rtol=1e-10)


@pytest.mark.parametrize("whiten", [False, True])
def test_leading_scores_are_those_of_a_smaller_model(whiten):
    rows = low_rank(50, 6, 6)
    small, large = (fit_by(in_memory, rows, k, whiten=whiten).projection for k in (2, 5))
    assert_allclose(large.project(rows, 2), small.project(rows))
    assert_allclose(large.inverse(small.project(rows)), small.reconstruct(rows))


def test_scores_that_the_model_does_not_have_are_refused():
    rows = low_rank(50, 6, 6)
    plain, zca = (fit_by(in_memory, rows, 3, whiten=way).projection for way in (False, "zca"))
    with pytest.raises(Invalid, match="allows 1 to 3"):
        plain.project(rows, 4)
    with pytest.raises(Invalid, match="have 4 scores, but this model gives 3"):
        plain.inverse(rows[:, :4])
    with pytest.raises(Invalid, match="have 3 scores, but this model gives 6"):
        zca.inverse(rows[:, :3])
