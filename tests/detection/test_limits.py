"""Normal rows are flagged at the promised rate."""

import numpy as np
import pytest
from scipy import signal, stats

from pcaserve.errors import Invalid
from pcaserve.pca.detection.tail import Tail, chi_square
from tests.detection.plants import A, biased, changed, codes, fit, flagged, plant, score

KINDS = {
    "gaussian": lambda random, shape: random.standard_normal(shape),
    "heavy tails": lambda random, shape: random.standard_t(3, shape),
    "skewed": lambda random, shape: random.lognormal(size=shape),
    "very skewed": lambda random, shape: random.lognormal(sigma=1.5, size=shape),
    "counts": lambda random, shape: random.poisson(0.3, shape),
    "duplicated": lambda random, shape: np.tile(random.standard_normal(shape)[:, ::2], 2),
}


@pytest.mark.parametrize("detector", ["weighted", "reconstruction"])
@pytest.mark.parametrize(("n", "d"), [(600, 8), (100, 160)])
@pytest.mark.parametrize("kind", KINDS)
def test_false_alarms_on_independent_rows(kind, n, d, detector):
    rates = []
    for seed in range(8):
        rows = KINDS[kind](np.random.default_rng(seed), (n + 1000, d))
        rates.append(flagged(fit(rows[:n], detector=detector, n_components=3), rows[n:]))
    assert 0.002 < np.mean(rates) < 0.017


@pytest.mark.parametrize("d", [1, 2, 600])
def test_one_column_and_hundreds(d):
    fitted, live = fit(plant(400, d)), plant(1000, d, seed=1)
    assert flagged(fitted, live) < 0.025
    assert flagged(fitted, biased(live, column=0, size=25)) == 1


@pytest.mark.parametrize("rate", [0.5, 0.1, 0.01, 0.002])
def test_any_rate_at_scoring_time(rate):
    fitted, live = fit(plant(8000), n_components=3), plant(30_000, seed=1)
    scored, limits = score(fitted, live, rate=rate), fitted.model.limits(rate)
    for flags in (scored["anomaly"], scored["reconstruction_anomaly"], scored["t2"] > limits["t2"]):
        assert flags.mean() == pytest.approx(rate, rel=0.4)
    over = scored["reconstruction_error"] > limits["reconstruction_error"]
    assert (over == scored["reconstruction_anomaly"]).all()


def test_limits_keep_rising_past_the_largest_value():
    tail = Tail.of(np.random.default_rng(0).lognormal(sigma=2, size=50))
    limits = np.array([tail.limit(rate) for rate in np.geomspace(0.5, 1e-300, 500)])
    assert np.isfinite(limits).all()
    assert (np.diff(limits) >= 0).all()
    assert tail.limit(1e-6) > tail.limit(1e-3) > tail.upper[0]


@pytest.mark.parametrize("degrees", [1.0, 5.0, 500.0])
def test_chi_square_quantiles(degrees):
    assert chi_square(degrees, 0.01) == pytest.approx(stats.chi2.isf(0.01, degrees), rel=0.01)


def test_four_rows_fit_and_say_how_little_the_limit_rests_on():
    fitted = fit(A)
    assert codes(fitted) == {"few_rows"}
    assert "only 4 held-out rows" in fitted.findings.warnings[0].detail
    assert flagged(fitted, A) == 0
    assert flagged(fitted, 100 * A) == 1


@pytest.mark.parametrize("detector", ["weighted", "reconstruction"])
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_round_off_never_flags(detector, offset):
    random = np.random.default_rng(0)
    rows = offset + random.standard_normal((2300, 3)) @ random.standard_normal((3, 9))
    fitted = fit(rows[:300], n_components=3, detector=detector)
    assert not score(fitted, rows[300:])["reconstruction_anomaly"].any()
    assert not score(fitted, offset + 1e3 * (rows - offset))["reconstruction_anomaly"].any()
    assert score(fitted, biased(rows, size=0.01))["reconstruction_anomaly"].all()


def test_reconstruction_detector_needs_something_left_over():
    with pytest.raises(Invalid, match="leave nothing"):
        fit(A, detector="reconstruction")
    with pytest.raises(Invalid, match="leave nothing"):
        fit(changed(plant(50, 4), np.s_[:, 0], 1), detector="reconstruction", n_components=3)


def test_no_detector_means_no_flags():
    fitted = fit(plant(100), detector="none")
    assert set(score(fitted, plant(3))) == {"reconstruction_error", "t2"}
    assert fitted.model.limits() == {}


@pytest.mark.parametrize("temporal", [False, True])
def test_a_history_too_short_for_a_slow_process_gets_a_wider_limit_and_says_so(temporal):
    rates, warned = [], []
    for seed in range(10):
        noise = np.random.default_rng(seed).standard_normal((1300, 10))
        rows = signal.lfilter([1], [1, -0.95], noise, axis=0)[200:]
        fitted = fit(rows[:100], temporal=temporal)
        rates.append(flagged(fitted, rows[100:]))
        warned.append("short_history" in codes(fitted))
    assert np.mean(rates) < 0.03
    assert all(warned)
