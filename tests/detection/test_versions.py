"""New versions from old ones: update, calibrate, and fits of merged partitions."""

from functools import reduce

import numpy as np
import pytest

from pcaserve.errors import Invalid
from pcaserve.pca.fitting import fit_summary
from pcaserve.pca.lineage import Fitted, Lineage
from pcaserve.pca.model import Model
from pcaserve.pca.sample import merge_samples
from pcaserve.pca.sources import Tapped
from pcaserve.pca.summarizing import summarize
from pcaserve.pca.summary import merge
from tests.detection.plants import (
    arguments,
    biased,
    calibrate,
    changed,
    codes,
    fit,
    flagged,
    plant,
    score,
    update,
    with_gaps,
)

LIVE = plant(3000, seed=9)


def assert_same_components(a, b):
    for name in ("mean", "scale", "components", "explained_variance", "noise_variance"):
        found, right = (getattr(each.model.projection, name) for each in (a, b))
        np.testing.assert_allclose(found, right, atol=1e-9)


@pytest.mark.parametrize(("n", "d"), [(900, 12), (30, 60)])
def test_updates_equal_one_fit_limits_included(n, d):
    rows = plant(n, d)
    updated = update(update(fit(rows[: n // 3]), rows[n // 3 : -1]), rows[-1:])
    assert_same_components(updated, fit(rows))
    assert updated.model.limits() == pytest.approx(fit(rows).model.limits())
    assert "approximate_update" not in codes(updated)


def test_long_updates_keep_a_bounded_sample_and_list_the_new_suspects():
    new = changed(plant(30_000, seed=1), (123, 4), -9999)
    updated = update(fit(changed(plant(20_000), (7, 0), -9999)), new)
    assert len(updated.lineage.sample.rows) <= 8192
    assert updated.findings.suspect_rows == (123,)
    assert 0.004 < flagged(updated, LIVE) < 0.02


def test_forgetting_moves_the_model_to_the_new_rows():
    old, new = plant(1000), biased(plant(1000, seed=1), size=3)
    faded = update(fit(old), new, forget=0.001)
    mean = np.average([old.mean(axis=0), new.mean(axis=0)], axis=0, weights=[0.001, 1])
    np.testing.assert_allclose(faded.model.projection.mean, mean)
    assert flagged(faded, biased(LIVE, size=3)) < 0.03
    assert flagged(faded, LIVE) > 0.9
    assert flagged(update(fit(old), new), LIVE) < 0.03


def test_an_update_after_gaps_says_that_it_is_approximate():
    assert "approximate_update" in codes(update(fit(with_gaps(plant(300), 0.1)), LIVE))
    assert "approximate_update" in codes(update(fit(plant(300)), with_gaps(LIVE, 0.1)))


def test_a_robust_fit_cannot_be_updated():
    with pytest.raises(Invalid, match="robust"):
        update(fit(plant(300), robust=True), LIVE, robust=True)


@pytest.mark.parametrize("options", [{}, {"detector": "reconstruction"}, {"temporal": True}])
def test_calibrate_restores_the_rate_after_drift_despite_gross_rows(options):
    def noisier(rows):
        return rows + 0.3 * np.random.default_rng(len(rows)).standard_normal(rows.shape)

    fitted = fit(plant(600), n_components=3, **options)
    later = changed(noisier(plant(2000, seed=1)), np.s_[50:90], 0)
    calibrated = calibrate(fitted, later, **options)
    assert calibrated.model.projection is fitted.model.projection
    assert calibrated.findings.suspect_rows == tuple(range(50, 90))
    assert flagged(fitted, noisier(LIVE)) > 0.1
    assert 0.002 < flagged(calibrated, noisier(LIVE)) < 0.025
    assert flagged(calibrated, biased(noisier(LIVE), size=6)) > 0.95


def test_calibrate_accepts_a_constant_that_has_come_to_vary():
    fitted = fit(changed(plant(600), np.s_[:, 0], 50))
    assert flagged(fitted, LIVE) == 1
    assert flagged(calibrate(fitted, plant(600, seed=1)), LIVE) < 0.025


def test_calibrate_gives_a_bare_projection_a_detector():
    bare = Fitted(Model(fit(plant(600)).model.projection), Lineage(), None)
    calibrated = calibrate(bare, plant(1000, seed=1))
    assert flagged(calibrated, LIVE) < 0.025
    assert score(calibrated, LIVE)["reconstruction_anomaly"].mean() < 0.025
    assert flagged(calibrated, biased(LIVE)) > 0.9
    assert len(calibrated.lineage.preview) == 1000


def test_partitions_merge_into_the_same_fit():
    rows = plant(24_000)
    parts = [Tapped(arguments(part)[0], lambda done: None) for part in np.split(rows, 3)]
    summary = reduce(merge, map(summarize, parts))
    sample = reduce(merge_samples, (part.sample() for part in parts))
    merged = fit_summary(summary, sample, *arguments(rows)[1:3])
    assert_same_components(merged, fit(rows))
    assert 0.004 < flagged(merged, LIVE) < 0.02


def test_the_preview_holds_training_scores():
    rows = plant(20_000)
    fitted = fit(rows)
    assert 1000 < len(fitted.lineage.preview) <= 2000
    shown = fitted.model.project(rows[fitted.lineage.preview_rows])
    np.testing.assert_allclose(fitted.lineage.preview, shown)
