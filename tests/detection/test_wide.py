"""Hundreds of columns, where the detector iterates and keeps only some directions."""

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from pcaserve.pca.learning import residuals
from pcaserve.pca.learning.residuals import held_out_distances
from pcaserve.store import codec
from tests.detection.plants import fit, flagged, plant


def factor_rows(n, d, factors, noise=0.5):
    random = np.random.default_rng([d, factors])
    mixing = random.choice([-1, 1], (factors, d))
    return random.standard_normal((n, factors)) @ mixing + noise * random.standard_normal((n, d))


def refitted(rows, fold, k, standardize):
    scaler = StandardScaler(with_std=standardize).fit(rest := np.delete(rows, fold, axis=0))
    pca, held = PCA(k, svd_solver="full").fit(scaler.transform(rest)), scaler.transform(rows[fold])
    scores = pca.transform(held)
    residual = held - pca.inverse_transform(scores)
    return (residual**2).sum(axis=1), scores**2 @ (1 / pca.explained_variance_)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("k", [1, 3, 12], ids=["fewer", "all factors", "into the noise"])
@pytest.mark.parametrize(("n", "d"), [(200, 600), (250, 250), (600, 200)])
def test_held_out_distances_are_those_of_five_refits(n, d, k, standardize):
    rows = plant(n, d)
    fitted = fit(rows, n_components=k, standardize=standardize, detector="none")
    _, errors, t2 = held_out_distances(
        fitted.model.projection, fitted.lineage.summary, standardize, rows, [np.arange(n)]
    )
    exact = np.hstack([refitted(rows, fold, k, standardize) for fold in np.split(np.arange(n), 5)])
    assert np.mean([errors, t2], axis=1) == pytest.approx(exact.mean(axis=1), rel=0.005)
    if k > 1:  # the first axis nearly ties with the second
        assert errors == pytest.approx(exact[0], rel=0.005)
        assert t2 == pytest.approx(exact[1], rel=0.02)


@pytest.mark.parametrize(("factors", "n_axes"), [(5, 20), (30, 48), (70, 96)])
def test_the_detector_keeps_the_directions_that_stand_above_the_noise(factors, n_axes):
    rows = factor_rows(2500, 500, factors)
    fitted, live = fit(rows[:1500], n_components=5), rows[1500:]
    (regime,) = fitted.model.detector.baseline.regimes
    assert len(regime.gaussian.axes) == n_axes
    assert flagged(fitted, live) < 0.025
    assert flagged(fitted, live + np.random.default_rng(0).normal(0, 0.5, live.shape)) == 1


@pytest.mark.parametrize(("n", "d"), [(400, 3000), (6000, 400)])
def test_threads_change_a_model_by_no_more_than_rounding(n, d):
    rows, models = plant(n, d), []
    for threads in (1, 3, 3):
        with threadpool_limits(threads):
            models.append(fit(rows, n_components=3).model)
    alone, shared, again = models
    assert codec.encode(shared) == codec.encode(again)
    assert shared.projection.components == pytest.approx(alone.projection.components, abs=1e-12)
    assert shared.limits() == pytest.approx(alone.limits(), rel=1e-9)


@pytest.mark.parametrize("unit", [1e-125, 1e-85, 1e80, 1e140])
def test_limits_do_not_depend_on_the_unit(unit):
    rows, options = factor_rows(400, 300, 5), {"n_components": 5, "standardize": False}
    usual, scaled = (fit(rows * each, **options).model.limits() for each in (1, unit))
    scaled["reconstruction_error"] /= unit**2
    assert scaled == pytest.approx(usual, rel=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_iterating_from_one_component_gives_the_limits_of_exact_solves(seed, monkeypatch):
    random = np.random.default_rng(seed)
    rows = random.standard_normal((700, 5)) @ random.standard_normal((5, 250))
    rows += 0.5 * random.standard_normal(rows.shape)
    rows[350, 7] = 1000
    iterated = fit(rows, n_components=1).model.limits()
    monkeypatch.setattr(residuals, "_ITERATED_SIZE", 1000)
    assert iterated == pytest.approx(fit(rows, n_components=1).model.limits(), rel=0.02)
