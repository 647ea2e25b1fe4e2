"""Missing cells, in training and in scoring."""

import numpy as np
import pytest

from pcaserve.errors import Invalid, InvalidRow
from pcaserve.pca.detection.gaussian import Gaussian
from tests.detection.plants import biased, changed, codes, fit, flagged, plant, score, with_gaps


@pytest.mark.parametrize(
    ("d", "rank", "share"), [(9, 9, 0.3), (9, 2, 0.3), (400, 6, 0.01), (400, 6, 0.3)]
)
def test_fills_and_distances_equal_the_textbook_formulas(d, rank, share):
    random = np.random.default_rng(0)
    axes = np.linalg.qr(random.standard_normal((d, rank))).Q.T
    mean, scale, variances = random.random(d), 1 + random.random(d), 1 + 9 * random.random(rank)
    gaussian = Gaussian(mean, scale, axes, variances, 0.2)
    covariance = ((axes.T * (variances - 0.2)) @ axes + 0.2 * np.eye(d)) * np.outer(scale, scale)
    rows = with_gaps(random.standard_normal((12, d)), share)
    filled = gaussian.fill(rows)
    for row, found, distance in zip(rows, filled, gaussian.distance(filled), strict=True):
        seen = ~np.isnan(row)
        pull = np.linalg.solve(covariance[np.ix_(seen, seen)], (row - mean)[seen])
        np.testing.assert_allclose(found, mean + covariance[:, seen] @ pull, atol=1e-10)
        assert distance == pytest.approx(pull @ (row - mean)[seen])


def test_a_cause_expects_what_a_gap_in_its_place_would_be_filled_with():
    fitted, live = fit(plant(400)), with_gaps(plant(50, seed=1), 0.3)
    causes = score(fitted, live, "causes")["causes"]
    first = np.arange(50), causes.column[:, 0]
    filled = fitted.model.fill(changed(live, first, np.nan))
    np.testing.assert_allclose(causes.expected[:, 0], filled[first])


@pytest.mark.parametrize("options", [{}, {"detector": "reconstruction"}, {"temporal": True}])
@pytest.mark.parametrize("share", [0.1, 0.5])
def test_rows_with_gaps_keep_the_false_alarm_rate(share, options):
    fitted, live = fit(plant(3000, 30), n_components=3, **options), plant(3000, 30, seed=1)
    gappy = with_gaps(live, share)
    assert (score(fitted, gappy)["missing"] == np.isnan(gappy).sum(axis=1)).all()
    assert 0.001 < flagged(fitted, gappy) < 0.03
    assert flagged(fitted, changed(gappy, np.s_[:, 2], live[:, 2] + 6)) > 0.95
    assert "missing" not in score(fitted, live)


@pytest.mark.parametrize("detector", ["weighted", "none"])
def test_reconstruct_fills_gaps_from_the_other_sensors(detector):
    live = plant(500, seed=1)
    rebuilt = fit(plant(500), detector=detector).model.reconstruct(with_gaps(live, 0.2))
    assert (rebuilt - live).std() < 0.3 * live.std(axis=0).mean()


def test_a_row_with_no_value_is_an_anomaly_with_a_cause():
    scored = score(fit(plant(300)), np.full((1, 12), np.nan), "causes")
    assert scored["anomaly_score"].tolist() == [1000]
    assert scored["causes"].column[0, 0] >= 0
    assert np.isnan(scored["causes"].observed).all()


def test_inverse_refuses_gaps():
    with pytest.raises(InvalidRow) as caught:
        fit(plant(100)).model.inverse(np.array([[1.0], [np.nan]]))
    assert caught.value.row == 1


@pytest.mark.parametrize("detector", ["weighted", "none"])
def test_training_gaps_are_filled_from_the_model(detector):
    complete = plant(1000)
    gappy = with_gaps(complete, 0.15)
    fitted, ideal = (fit(rows, detector=detector, n_components=3) for rows in (gappy, complete))
    assert fitted.findings.missing_cells == np.isnan(gappy).sum()
    assert fitted.model.projection.n_samples == 1000
    for name in ("components", "scale", "explained_variance_ratio"):
        found, right = (getattr(each.model.projection, name) for each in (fitted, ideal))
        np.testing.assert_allclose(found, right, atol=0.03)


def test_training_gaps_keep_limits_and_states():
    step = 40 * np.random.default_rng(5).standard_normal(12)
    fitted = fit(with_gaps(plant(2000) + (np.arange(2000) // 50 % 2)[:, None] * step, 0.1))
    assert "operating_states" in codes(fitted)
    for live in (plant(2000, seed=1), plant(2000, seed=1) + step):
        assert flagged(fitted, live) < 0.025
        assert flagged(fitted, biased(live)) > 0.9


def test_a_column_with_no_value_is_named():
    with pytest.raises(Invalid, match="'c3'"):
        fit(changed(plant(100), np.s_[:, 3], np.nan))


def test_a_column_whose_few_values_miss_the_sample_still_fits():
    rows = changed(plant(100_000, 3), np.s_[:, 0], np.nan)
    rows[[1, 2], 0] = 4, 6
    assert 4 <= fit(rows).model.projection.mean[0] <= 6
